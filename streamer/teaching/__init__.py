"""Lessons, training on them, and the versions of a model. It needs no camera and no web."""
