"""How answers are graded: by their words, or by the one judge, with its controls."""
