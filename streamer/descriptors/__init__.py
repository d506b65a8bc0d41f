"""Pixels in, points of a manifold out."""
