"""How answers are graded: the one judge, with its controls."""
