"""What a machine runs models with. The choice is handed to every process that needs it."""

import os
from typing import Self

import msgspec

from streamer.deep.devices import DEVICES, choose_device
from streamer.errors import StreamerError
from streamer.faces import DETECTOR_VARIABLE

DEVICE_VARIABLE = "STREAMER_DEVICE"


class Runtime(msgspec.Struct, frozen=True):
    device: str = "auto"
    """Where networks run: `auto`, `cpu` or `cuda`."""
    detector: str = ""
    """A YuNet file, its folder, or `cascade`. If it is empty, YuNet is downloaded."""

    @classmethod
    def of_user(cls, device: str | None = None) -> Self:
        """Read the user's choice from the option, or else from the environment."""
        device = (device or os.environ.get(DEVICE_VARIABLE) or "auto").lower()
        if device not in DEVICES:
            raise StreamerError(f"--device must be one of {', '.join(DEVICES)}, not {device}")
        return cls(device, os.environ.get(DETECTOR_VARIABLE, ""))

    def settled(self, has_network: bool) -> Self:
        """Try the device before any work, so that a missing GPU or extra is the only thing said."""
        if has_network or self.device == "cuda":
            return msgspec.structs.replace(self, device=choose_device(self.device))
        return self
