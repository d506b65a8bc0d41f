"""Finding what is unusual for a fixed camera, and where, with no labels."""
