"""The places that events are sent to."""
