"""Training and scoring: one protocol a file."""
