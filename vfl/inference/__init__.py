"""Scoring new customers: who needs the guests, where the decision falls, and why."""
