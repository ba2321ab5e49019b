"""Messages, one reader per source, and redaction."""
