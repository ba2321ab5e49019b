"""Words, tables, charts and pages. They show figures, and compute none."""
