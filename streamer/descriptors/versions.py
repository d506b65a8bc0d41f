"""How a way of describing footage can change while stored models keep their scores."""

from typing import Annotated, ClassVar

import msgspec

from streamer.errors import NewerError


class Versioned(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of a recipe whose numbers a later release may compute differently.

    Models and indexes store their recipe, so each keeps the version that it was made with. To
    change the numbers, raise `newest`, keep the old computation for the lower values of `version`,
    and name the new version in the shipped recipes.
    """

    newest: ClassVar[int] = 1
    version: Annotated[int, msgspec.Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        if self.version > self.newest:
            raise NewerError(f"made by a newer streamer (descriptor {self.version}); upgrade")
