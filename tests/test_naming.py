"""When a face is given a name: the limits, the evidence along a track, and the reasons."""

import cv2
import msgspec
import numpy as np
import pytest
from support import ROOT

from streamer import Model
from streamer.analysis import tracks
from streamer.batch import stretches
from streamer.cli import footage
from streamer.faces import crops
from streamer.faces.detection import Face
from streamer.faces.evidence import MEMORY, STRANGER, UNSURE, TrackEvidence
from streamer.faces.recognition import Recogniser
from streamer.faces.signatures import Embedding
from streamer.jobs.runtime import Runtime
from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe, shipped_patterns

LANDMARKS = np.array([(0.3, 0.3), (0.7, 0.3), (0.5, 0.55), (0.33, 0.75), (0.67, 0.75)])
FACE = Face(np.array([16.0, 16, 64, 64]), 16 + 64 * LANDMARKS)


def doubts(*windows):
    """Windows are (track, end, the outputs for two people). Each name needs a lead of 1."""
    evidence = TrackEvidence(Recogniser(np.eye(2), 1.0, np.ones(2)))
    return [evidence.doubt(track, end, np.array(outputs)) for track, end, outputs in windows]


def test_one_lucky_window_gives_a_stranger_no_name():
    found = doubts((1, 2, [0.5, 0]), (1, 3, [0.6, 0]), (1, 4, [1.3, 0]), (2, 4, [1.3, 0]))
    assert found == [STRANGER, STRANGER, UNSURE, None]


def test_a_name_outlasts_a_weak_window_but_does_not_pass_to_another_face():
    known = [(1, end, [2, 0]) for end in range(2, 8)]
    assert doubts(*known, (1, 8, [0.8, 0]))[-1] is None
    assert doubts(*known, (1, 8, [0.5, 0]))[-1] == doubts(*known, (1, 8, [0, 2]))[-1] == UNSURE


def test_evidence_is_forgotten():
    assert doubts((1, 2, [0, 0]), (1, 1 + MEMORY, [1.3, 0]))[-1] == UNSURE
    assert doubts((1, 2, [0, 0]), (1, 2 + MEMORY, [1.3, 0]))[-1] is None


def test_whoever_was_enrolled_from_another_camera_needs_a_higher_lead():
    rng = np.random.default_rng(0)
    photos, webcam = rng.normal(0, 1, (2, 400))

    def person(camera):
        return camera + rng.normal(0, 0.5, 400) + rng.normal(0, 0.5, (10, 400))

    signature = Embedding(None, 112, rng.normal(0, 1, (50, 400)))
    fitted = Recogniser.fit(signature, [person(webcam), *(person(photos) for _ in range(10))])
    assert fitted.own_limits[0] > 1.2 * fitted.limit
    assert fitted.own_limits[1:].max() <= fitted.limit


def test_a_stored_gallery_gains_the_stricter_limits():
    stored = Model.load(ROOT / "tests/stored/1/gallery.model").labeller
    fresh = stored.with_templates(stored.templates)
    lax = msgspec.structs.replace(
        stored, recogniser=msgspec.structs.replace(stored.recogniser, limit=0.01)
    )
    left, right = stored.templates.values()
    people = [list(left), list(right), [*left, *right]]
    assert stored.recogniser.own_limits is None
    for gallery in stored, lax, fresh:
        assert [named for _, named in gallery.judge(people)] == [True, True, False]


def portrait(person):
    """People differ in fine detail alone, so that a track passes from one to the next."""
    shape = cv2.resize(np.random.default_rng(0).uniform(50, 200, (6, 6, 3)), (96, 96))
    detail = cv2.resize(np.random.default_rng(person).normal(0, 22, (32, 32)), (96, 96))
    return (shape + detail[..., None]).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def gallery():
    signature = shipped_patterns()
    templates = {
        name: signature.template(crops.aligned(portrait(person), FACE))[None]
        for person, name in enumerate(["Ada", "Bo"], 1)
    }
    return Model(FaceLabeller.fit(FaceRecipe(), signature, templates))


def finding(monkeypatch, face):
    monkeypatch.setattr(tracks, "detector", lambda choice: lambda picture: [face])


@pytest.mark.parametrize(
    "picture, face, reason",
    [
        (portrait(3), FACE, "not in the gallery"),
        (portrait(1), FACE._replace(box=FACE.box / 2), "too small"),
        (
            portrait(1),
            Face(FACE.box, FACE.landmarks + np.outer([0, 0, 12, 0, 0], [1, 0])),
            "turned away",
        ),
        (cv2.GaussianBlur(portrait(1), (0, 0), 6), FACE, "blurred or dark"),
    ],
)
def test_an_unknown_face_gives_its_reason(gallery, monkeypatch, picture, face, reason):
    finding(monkeypatch, face)
    (window,) = gallery.score([picture] * 8, rate=4)
    assert (window.label, window.reason) == ("unknown", reason)


def test_stretches_of_a_file_have_the_evidence_that_the_whole_has(gallery, monkeypatch, tmp_path):
    finding(monkeypatch, FACE)
    monkeypatch.setattr(stretches, "_SMALL_FILE", 0)
    frames = [portrait(3)[..., ::-1]] * 6 * footage.RATE + [
        portrait(1)[..., ::-1]
    ] * 20 * footage.RATE
    footage.write_frames(clip := tmp_path / "visit.mp4", frames)
    scorer = stretches.Scorer([gallery.assigned()], Runtime.of_user())
    plan = scorer.plan(stretches.Recording(clip, "visit", "present"))
    apart = [(e.end, e.label, e.reason) for each in plan for e in scorer(each).events]
    assert apart == [(e.end, e.label, e.reason) for e in gallery.score(clip)]
    assert len(plan) > 1 and (9, "unknown", UNSURE) in apart and apart[-1][1] == "Ada"
