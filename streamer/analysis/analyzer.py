"""Footage in, events out. Files and cameras both run this, so they cannot disagree."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.analysis.context import HopMemo
from streamer.analysis.finding import Finding
from streamer.analysis.points import can_describe
from streamer.events.types import Event, Status, Window, timestamp
from streamer.labels import UNKNOWN
from streamer.tasks.action.labeller import ActionLabeller
from streamer.threads import one_blas_thread
from streamer.video import skeletons
from streamer.video.files import VideoFile
from streamer.video.hops import Break, Footage, Hop, Needs
from streamer.video.sampling import cut_into_hops

if TYPE_CHECKING:
    from streamer.tasks.model import Model


def needs_of(models: Iterable["Model"]) -> Needs:
    needs: Needs = {}
    for model in models:
        recipe = model.video_labeller.recipe
        needs.setdefault(recipe.hop, set()).update(recipe.views)
    return needs


class Analyzer:
    """Runs some models over the footage of one source."""

    def __init__(self, models: Sequence["Model"], source: str) -> None:
        self.source = source
        self.recorded: float | None = None
        """For a file, the Unix time of its start, where known."""
        self.memo = HopMemo()
        self._streams = [(model, model.video_labeller.stream(self.memo)) for model in models]
        self._last_hops: dict[float, int] = {}
        self.needs = needs_of(models)

    def can_use(self, hop: Hop) -> bool:
        """False for a hop that was cut for other models."""
        slabs = {slab.view: slab for slab in hop.slabs}
        labellers = [
            m.video_labeller for m, _ in self._streams if m.video_labeller.recipe.hop == hop.length
        ]
        return bool(labellers) and all(
            can_describe(each.recipe.views, each.network, slabs) for each in labellers
        )

    def continues_with(self, hop: Hop) -> bool:
        """False where hops were dropped, which no window may span."""
        return self._last_hops.get(hop.length, hop.index - 1) == hop.index - 1

    @property
    def latest(self) -> tuple[float, float, float | None] | None:
        """The start, end and arrival of the window that closed last."""
        spans = (stream.windows.latest for _, stream in self._streams)
        return max(filter(None, spans), key=lambda span: (span[1], -span[0]), default=None)

    def push(self, footage: Footage) -> list[Event]:
        if isinstance(footage, Break):
            return self.flush()
        if not isinstance(footage, Hop):
            state, detail, start, end = footage.state, footage.detail, footage.start, footage.end
            return [Status(source=self.source, state=state, detail=detail, start=start, end=end)]
        events = [] if self.continues_with(footage) else self.flush()
        self._last_hops[footage.length] = footage.index
        streams = [
            pair for pair in self._streams if pair[0].video_labeller.recipe.hop == footage.length
        ]
        return events + self._events((model, stream.push(footage)) for model, stream in streams)

    def flush(self) -> list[Event]:
        """Label what is left of the stretch, and start afresh."""
        self._last_hops.clear()
        return self._events((model, stream.flush()) for model, stream in self._streams)

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first real window is not late."""
        for model, _ in self._streams:
            model.video_labeller.warm_up()

    def _events(self, work: Iterable[tuple["Model", Iterator[Finding]]]) -> list[Event]:
        with one_blas_thread():
            return [
                window_event(model, each, self.source, self.recorded)
                for model, findings in work
                for each in findings
            ]


def window_event(
    model: "Model", finding: Finding, source: str, recorded: float | None = None
) -> Window:
    scores = dict(zip(model.classes, finding.scores.round(4).tolist(), strict=True))
    moment = finding.arrived if recorded is None else recorded + finding.end
    window = Window(
        source=source,
        task=model.task,
        model=model.id,
        start=finding.start,
        end=finding.end,
        time=timestamp(moment),
        label=finding.label,
        score=None if finding.label == UNKNOWN else scores[finding.label],
        scores=scores,
    )
    if finding.track and finding.box:
        window.track, window.box = finding.track, finding.box
    return window


def is_skeleton(models: Sequence["Model"], path: Path) -> bool:
    """Skeleton files are for the action models, and all others for the rest, if there are both."""
    actions = [model.task == "action" for model in models]
    return any(actions) and (all(actions) or path.suffix.lower() in skeletons.SUFFIXES)


def analyze_file(models: Sequence["Model"], source: str, path: Path) -> Iterator[Event]:
    if is_skeleton(models, path):
        for model in models:
            if isinstance(model.labeller, ActionLabeller):
                yield from (
                    window_event(model, each, source) for each in model.labeller.findings(path)
                )
        return
    analyzer = Analyzer([model for model in models if model.task != "action"], source)
    with VideoFile(path) as video:
        analyzer.recorded = video.recorded
        for footage in cut_into_hops(video.frames(needs=analyzer.needs), analyzer.needs):
            yield from analyzer.push(footage)
