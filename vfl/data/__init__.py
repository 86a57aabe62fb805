"""Reading tables, ids and labels, encoding them, and the demos."""
