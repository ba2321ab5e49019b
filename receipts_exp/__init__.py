"""Config-driven, paid, long-context LLM experiments under a hard spending cap."""

__version__ = "1.0.0"
