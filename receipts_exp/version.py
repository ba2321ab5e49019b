"""The one place that holds the release number."""

__version__ = "1.3.0"
