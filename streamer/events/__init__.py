"""What streamer tells other programs, and the ways in which it travels."""

from streamer.events.types import Event, Segment, Status, Window

__all__ = ["Event", "Segment", "Status", "Window"]
