"""Parties on their own machines: joining them, whether they answer, and what has crossed."""
