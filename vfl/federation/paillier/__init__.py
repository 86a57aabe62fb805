"""The cross product under Paillier encryption."""
