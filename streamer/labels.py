"""The labels with a fixed meaning, and their spelling."""

import unicodedata

from streamer.errors import StreamerError

UNKNOWN = "unknown"
"""The label of footage that is like nothing the model was taught. In data, it marks no class."""

BACKGROUND = "background"
"""The class of ordinary footage, in which none of the marked events happens."""


TAMPERING = "covered", "turned", "defocused", "frozen"
"""A `reason` or a status that holds one of these words says that the camera was interfered with."""


def clean_label(label: str) -> str:
    """Return the name of a class or a person as it is stored, with plain spaces and accents.

    Raises StreamerError if the name is blank, or is not text that can be stored and shown.
    """
    cleaned = _tidied(label)
    categories = set(map(unicodedata.category, cleaned))
    if "Cs" in categories:  # Python keeps the bytes that it could not decode as surrogates
        raise StreamerError(f"The name {label!a} is not UTF-8 text; write it again in UTF-8")
    if not cleaned or "Cc" in categories:
        raise StreamerError(f"The name {label!a} is blank or holds a control character")
    return cleaned


def label_key(label: str) -> str:
    """Return a key that all spellings of one label share: `Heavy` and `heavy` are one class."""
    return _tidied(label).casefold()


def _tidied(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())
