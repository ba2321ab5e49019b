"""Tables, statistics and pages from run folders, for any task."""
