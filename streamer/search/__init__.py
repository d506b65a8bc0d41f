"""Finding similar moments: an index's coder, its store and its queries."""
