VERSION = "0.1.0"
LANGUAGE_VERSION = "0.60"
"""The upstream release whose language this compiler implements."""
