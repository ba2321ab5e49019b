"""The run folder: journal, results, format version."""
