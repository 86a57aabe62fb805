"""Parties, the messages between them, and the secure steps that every stage builds on."""
