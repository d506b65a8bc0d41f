"""Watching sources as they happen: capture processes, encoders, and their supervisor."""
