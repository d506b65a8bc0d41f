"""Holding out whole views, and saying plainly what a held-out figure does and does not cover."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from streamer.datasets.items import Item
from streamer.datasets.keeping import Keeper, Worked
from streamer.datasets.splits import Split, held_out_splits
from streamer.datasets.views import Look, look_of, number_views
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN

UNSEEN, SEEN, ONE_VIEW = "on views it has not seen", "on views it has seen", "on this view only"

_FEW = 0.2
"""A share of the items that is too small to change what a figure means."""
_RARE = 0.05
"""A light that fewer of the clips are in is not worth mentioning."""
_SEEN_FOLDS = 2
"""The figure on seen views is only for comparison, so it does not get every fold."""


class Scope:
    """The view and the light of each file among some items. With no looks, it has nothing to say."""

    def __init__(self, looks: dict[Path, Look]) -> None:
        self._looks = looks
        self._views = self._numbered(looks)

    @classmethod
    def of(cls, items: list[Item], job: Job) -> "Scope":
        firsts = list({item.path: item for item in reversed(items)}.values())[::-1]
        with closing(Keeper(_looked_at, str, "look", job.cache)) as keeper:
            found = keeper.each("Comparing views", firsts, job)
            return cls({i.path: Look(k.array(0), k.array(1), k.notes) for i, k in found if k.notes})

    def _numbered(self, paths: Iterable[Path]) -> dict[Path, int]:
        known = [path for path in dict.fromkeys(paths) if path in self._looks]
        numbers = number_views([self._looks[path] for path in known])
        return dict(zip(known, numbers.tolist(), strict=True))

    def grouped(self, items: list[Item]) -> list[Item]:
        """Give items that share a view one group, unless the user has given groups.

        A class that has only one view could then not be tested, so its files stay apart. If many
        are of such classes, all do.
        """
        if any(item.group != str(item.path) for item in items):
            return items
        taught = [item for item in items if not item.is_test]
        views = self._views if len(taught) == len(items) else self._numbered(i.path for i in taught)
        confined = _confined(taught, views)
        if sum(item.label in confined for item in taught) > _FEW * len(taught):
            return items
        sizes, names = Counter(views.values()), {view: path for path, view in views.items()}
        return [
            item._replace(group=f"view of {names[views[item.path]]}")
            if sizes[views.get(item.path, -1)] > 1 and item.label not in confined
            else item
            for item in items
        ]

    def covers(self, items: list[Item], splits: list[Split]) -> str | None:
        """Say what the splits measure, from whether their tests' views were among those taught."""
        seen = []
        for train, test in splits:
            taught = {self._views.get(items[number].path) for number in train}
            views = (self._views.get(items[number].path) for number in test)
            seen += [view in taught for view in views if view is not None]
        if not seen:
            return None
        if np.mean(seen) <= _FEW:
            return UNSEEN
        return ONE_VIEW if len(set(self._views.values())) == 1 else SEEN

    def seen_splits(self, items: list[Item], least_classes: int) -> list[Split]:
        """Give splits that hold out only files, if `grouped` has made the usual ones hold out views."""
        is_split_by_user = any(item.fold or item.is_test for item in items)
        if is_split_by_user or not any(item.group.startswith("view of ") for item in items):
            return []
        by_file = [
            item._replace(group=str(item.path)) if item.path in self._views else item
            for item in items
        ]
        splits = held_out_splits(by_file, least_classes, quiet=True)[:_SEEN_FOLDS]
        return [] if self.covers(items, splits) == UNSEEN else splits

    def advice(self, items: list[Item]) -> list[str]:
        """Say which footage is missing, where a place or a light could be giving a class away."""
        items = [each for each in items if each.path in self._looks and not each.is_test]
        return [*self._on_places(items), *self._on_light(items)] if items else []

    def _on_places(self, items: list[Item]) -> Iterator[str]:
        views, counts = _kinds_by_class(items, self._views), Counter(item.label for item in items)
        if (total := len({self._views[item.path] for item in items})) == 1:
            yield "All the clips show one view. For another camera, add clips of every class from it."
            return
        # Two views may be one room, with the camera moved a little.
        if few := {label for label, own in views.items() if len(own) <= min(2, total / 2)}:
            places = (
                "one place" if all(len(views[label]) == 1 for label in few) else "one or two views"
            )
            yield (
                f"Seen in only {places}: {_listed(few)}. The model may have learned the place. Add "
                "clips of such a class from other places, and of the other classes from that place."
            )
        classes_in = Counter(view for own in views.values() for view in own)
        if apart := {
            label
            for label, own in views.items()
            if label not in few
            and 3 * len(own) <= counts[label]
            and all(classes_in[view] == 1 for view in own)
        }:
            yield (
                f"Never seen in the same place as another class: {_listed(apart)}. Unless the place "
                "is what you mean, add clips of the other classes from the same cameras."
            )

    def _on_light(self, items: list[Item]) -> Iterator[str]:
        lights = {item.path: self._looks[item.path].light for item in items}
        counts = Counter(lights.values())
        common = sorted(light for light, count in counts.items() if count > _RARE * len(lights))
        if len(common) == 1:
            yield f"The clips are in {common[0]}. If the light will change, add clips in that light."
        elif confined := _confined(items, lights):
            yield (
                f"Seen in only one light: {_listed(confined)}. The model may have learned the light. "
                f"Add clips of every class in {' and in '.join(common)}."
            )


def _looked_at(item: Item) -> Worked[str]:
    look = look_of(item)
    return Worked(look.light, [look.edges, look.gist]) if look else Worked("", is_sound=False)


def _kinds_by_class(items: list[Item], kinds: Mapping[Path, object]) -> dict[str, set[object]]:
    found = defaultdict(set)
    for item in items:
        if item.path in kinds and item.label != UNKNOWN:
            found[item.label].add(kinds[item.path])
    return found


def _confined(items: list[Item], kinds: Mapping[Path, object]) -> set[str]:
    """Give the classes all of whose clips are of one kind."""
    return {label for label, own in _kinds_by_class(items, kinds).items() if len(own) == 1}


def _listed(labels: set[str], most: int = 10) -> str:
    rest = f" and {len(labels) - most} more" * (len(labels) > most)
    return ", ".join(sorted(labels)[:most]) + rest
