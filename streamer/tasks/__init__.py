"""The tasks that a model can have, each a folder behind one interface, and the model file."""
