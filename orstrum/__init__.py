"""Orstrum keeps a coding agent inside its budget."""

__version__ = "0.3.0"
