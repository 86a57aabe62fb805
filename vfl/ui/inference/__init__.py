"""The inference page."""
