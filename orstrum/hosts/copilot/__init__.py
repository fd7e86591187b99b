"""Copilot CLI, and VS Code, which reads the same hook files."""
