"""Additive secret sharing, with the collaborator as the dealer of correlated randomness."""
