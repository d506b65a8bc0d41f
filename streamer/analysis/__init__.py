"""Hops of footage become windows, and windows become findings and events."""
