"""Speed, memory and scale, each against a target. Run `python -m benchmarks`."""
