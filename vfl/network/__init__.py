"""Parties on their own machines: the server that one runs, and the link by which a host reaches it."""
