"""Codes in, labels out."""
