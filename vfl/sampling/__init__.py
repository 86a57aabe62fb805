"""Choosing the rows that train: clusters, rings, and how good a sample is."""
