"""Arithmetic only: Paillier, shares, keys. Nothing here knows about parties."""
