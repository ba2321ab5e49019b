"""One module for each medium that a page can be shown in. Each escapes all text for that medium."""
