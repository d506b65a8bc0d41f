"""Faults that a user can mend. Their messages are one line, which names the input and the cause."""


class StreamerError(Exception):
    """Bad usage, configuration or model: nothing can be done until it is mended."""


class InputError(StreamerError):
    """One input cannot be read. The others still can."""


class NewerError(StreamerError):
    """Something was made by a later release, which this one cannot read."""
