"""Descriptors, which turn pixels or joints into points: SPD matrices, subspaces or vectors."""
