"""Orstrum keeps a coding agent inside its budget."""

__version__ = "0.2.0"
