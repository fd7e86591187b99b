"""Orstrum keeps a coding agent inside its budget."""

__version__ = "0.1.0"
