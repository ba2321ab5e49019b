"""Intervals, tests and power, as pure functions of numbers. The same numbers always give the same result."""
