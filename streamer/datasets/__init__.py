"""Labelled items: reading their lists, splitting them, and reading their footage."""
