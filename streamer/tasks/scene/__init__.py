"""The scene task gives one label to each window of the whole picture."""
