"""Colours, words and numbers that the dashboard and the report share."""
