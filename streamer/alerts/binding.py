"""Which of a camera's models a rule listens to, and at what threshold."""

import difflib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from streamer.alerts.rules import OFFLINE, TAMPERED, Rule
from streamer.errors import StreamerError
from streamer.labels import UNKNOWN, label_key
from streamer.tasks.model import Model, Part
from streamer.video.hops import Crop

log = logging.getLogger(__name__)


class Binding(NamedTuple):
    """One rule, as it applies to one zone of one camera."""

    rule: Rule
    label: str
    """The rule's label as the models spell it."""
    zone: str | None
    thresholds: dict[str, float]
    """The threshold for each model that it listens to, by id. A rule about the camera has none."""
    basis: str = ""
    """Where a threshold came from, if not from the rule."""
    crop: Crop | None = None


def bind_rules(
    rules: Sequence[Rule], cameras: Mapping[str, Sequence[Part]]
) -> dict[str, list[Binding]]:
    """Give each camera's bindings, refusing a rule that could never fire."""
    bound: dict[str, list[Binding]] = {camera: [] for camera in cameras}
    for rule in rules:
        if missing := set(rule.camera_names) - set(cameras):
            raise StreamerError(f"Alert {rule.title}: no camera is named {min(missing)}")
        parts = {camera: cameras[camera] for camera in rule.camera_names or cameras}
        found = {camera: list(_bindings(rule, each)) for camera, each in parts.items()}
        if not any(found.values()):
            cause = _why_unbound(rule, [part for each in parts.values() for part in each])
            raise StreamerError(f"Alert {rule.title}: {cause}")
        for camera, bindings in found.items():
            bound[camera] += bindings
    return bound


def _is_meant(rule: Rule, part: Part) -> bool:
    model = rule.model and PurePath(rule.model).name.removesuffix(".model")
    return rule.zone in {None, part.zone} and model in {None, part.model.name}


def _labels(model: Model) -> dict[str, str]:
    return {label_key(label): label for label in (*model.classes, UNKNOWN)}


def _bindings(rule: Rule, parts: Sequence[Part]) -> Iterator[Binding]:
    key, meant = label_key(rule.label), [part for part in parts if _is_meant(rule, part)]
    able = [part for part in meant if key in _labels(part.model)]
    if meant and not able and key in {OFFLINE, TAMPERED}:
        yield Binding(rule, key, None, {})
    for zone in dict.fromkeys(part.zone for part in able):
        models = [part.model for part in able if part.zone == zone]
        chosen = {model.id: _threshold(rule, model, _labels(model)[key]) for model in models}
        thresholds = {name: above for name, (above, _) in chosen.items()}
        basis = "; ".join(filter(None, (text for _, text in chosen.values())))
        if rule.per_day:
            basis = f"about {rule.per_day:g} a day, and at first {basis}"
        crop = next(part.crop for part in able if part.zone == zone)
        yield Binding(rule, _labels(models[0])[key], zone, thresholds, basis, crop)


def _threshold(rule: Rule, model: Model, label: str) -> tuple[float, str]:
    if rule.above is not None:
        if rule.above >= 1 and "level" not in model.labeller.extra_fields:
            raise StreamerError(f"Alert {rule.title}: `above` is a score, from 0 to less than 1")
        return rule.above, ""
    if label == UNKNOWN:
        return 0, ""
    above, origin = default_threshold(model, label), f"which is fixed for {model.name}"
    if learned := model.thresholds.get(label):
        origin = (
            f"as {model.name} learned from {learned.calm_seconds / 60:.1f} minutes of other footage"
        )
    return above, f"{f'above {above:g}' if above else 'at any score'}, {origin}"


def default_threshold(model: Model, label: str) -> float:
    learned = model.thresholds.get(label)
    return learned.above if learned else model.labeller.strict_threshold


def _why_unbound(rule: Rule, parts: Sequence[Part]) -> str:
    if not (meant := [part for part in parts if _is_meant(rule, part)]):
        known = sorted({f"{p.model.name} in {p.zone}" if p.zone else p.model.name for p in parts})
        return f"its `zone` and `model` match none of {', '.join(known)}"
    labels = sorted({label for part in meant for label in part.model.classes})
    near = difflib.get_close_matches(rule.label, labels, n=10, cutoff=0)
    return f"no model has the label {rule.label}; there are {', '.join(near)}"


def log_thresholds(bindings: Iterable[Binding]) -> None:
    """Tell the user what each rule with no threshold of its own will go by."""
    for title, basis in dict.fromkeys((each.rule.title, each.basis) for each in bindings):
        if basis:
            log.info("Alert %s: %s", title, basis)
