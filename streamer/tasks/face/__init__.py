"""The face task says which of a gallery's people each tracked face is."""
