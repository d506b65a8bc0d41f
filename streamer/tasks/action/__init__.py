"""The action task gives one label to each window of a skeleton sequence."""
