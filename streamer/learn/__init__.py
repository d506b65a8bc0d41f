"""Classifiers that turn codes into labels, and representations of sets as SPD matrices."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported when it is first used.
# The estimators need scikit-learn, which labelling video should not have to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
