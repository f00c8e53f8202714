"""The release number, which both pyproject.toml files read."""

__version__ = "0.2.0"
