"""The one label that is not a class."""

UNKNOWN = "unknown"
"""Given to footage that is like nothing the model was taught; in data, marks items of no class."""
