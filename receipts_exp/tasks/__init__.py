"""The tasks. Each is a package that imports `task`, and never the runner."""
