"""The features page: what each column is worth, what repeats, and the joint components."""
