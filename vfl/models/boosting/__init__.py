"""Gradient-boosted trees whose nodes, sums and leaves stay shared. docs/shares.md gives the protocol."""
