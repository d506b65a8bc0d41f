"""Recipes, models and the analyzers that turn hops of footage into events."""
