import os
import shutil

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import ndimage
from skimage.data import astronaut
from support import json_lines, refusal, require, shared, streamer, windows

from streamer import Model
from streamer.cli import footage
from streamer.descriptors import face_patterns, heads
from streamer.descriptors.lbp_kernels import BIN_OF_PATTERN
from streamer.faces import DETECTOR_VARIABLE, crops, detection, recognition
from streamer.faces.detection import Face
from streamer.faces.signatures import block_subspaces
from streamer.faces.tracking import Tracker
from streamer.tasks.face.labeller import shipped_patterns
from streamer.tasks.pose.labeller import mirror_order

PORTRAIT = astronaut()[:256, 100:356, ::-1].copy()


@pytest.fixture
def yunet(monkeypatch):
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))


def face_at(x, y, size=60):
    box = np.array([x, y, size, size], float)
    return Face(
        box,
        box[:2] + size * np.array([(0.3, 0.4), (0.7, 0.4), (0.5, 0.6), (0.35, 0.8), (0.65, 0.8)]),
    )


def scene(*places, room=0):
    """Patches of coloured noise stand in for a room and for the people at `places`."""

    def patch(seed, height, width):
        rng = np.random.default_rng(seed)
        return cv2.resize(
            (rng.uniform(0, 130, (5, 5, 3)) + rng.uniform(0, 125, 3)).astype(np.uint8),
            (width, height),
        )

    picture = patch(room, 480, 640)
    for person, x in places:
        picture[90:170, x - 10 : x + 70] = patch(100 + person, 80, 80)
    return picture, [face_at(x, 100) for _, x in places]


def test_tracks_survive_movement_passing_and_a_short_occlusion():
    tracker = Tracker()
    steps = [
        [(1, 100), (2, 300)],
        [(2, 260), (1, 140)],
        [(2, 220)],
        [(2, 180)],
        [(1, 260), (2, 140)],
    ]
    found = [tracker.update(*scene(*places), step / 4) for step, places in enumerate(steps)]
    assert found == [[1, 2], [2, 1], [2], [2], [1, 2]]


@pytest.mark.parametrize(
    "later, time",
    [(scene((1, 100), room=7), 0.25), (scene((3, 100)), 0.25), (scene((1, 100)), 3)],
    ids=["a cut", "another person", "a long absence"],
)
def test_a_track_ends(later, time):
    tracker = Tracker()
    assert (tracker.update(*scene((1, 100)), 0), tracker.update(*later, time)) == ([1], [2])


def test_alignment_undoes_turning_and_scaling():
    face = face_at(80, 70, 90)
    warp = cv2.getRotationMatrix2D((128, 128), 20, 2) + np.array([0, 0, 128])
    moved = Face(face.box, face.landmarks @ warp[:, :2].T + warp[:, 2])
    again = crops.aligned(cv2.warpAffine(PORTRAIT, warp, (512, 512)), moved)
    assert np.abs(again.astype(int) - crops.aligned(PORTRAIT, face)).mean() < 3


def test_small_turned_and_blurred_faces_are_flawed():
    face = face_at(80, 70, 90)
    crop = crops.aligned(PORTRAIT, face)
    turned = Face(face.box, face.landmarks + np.outer([0, 0, 16, 0, 0], [1, 0]))
    assert crops.flaw(crop, face) is None
    assert crops.flaw(crop, face_at(0, 0, 30)) == "too small"
    assert crops.flaw(crop, turned) == "turned away"
    assert crops.flaw(cv2.GaussianBlur(crop, (0, 0), 4), face) == "blurred or dark"


def test_head_covariances_equal_those_from_pixels():
    crop = crops.resized(PORTRAIT)
    samples = heads.head_features(crop)[:, 16:32, 40:56].reshape(14, -1).astype(float)
    expected = samples @ samples.T / 256 + 0.05 * np.eye(14)
    assert_allclose(heads.head_covariances([crop], 8, 2, 0.05)[0, 2, 5], expected, atol=1e-4)


def test_head_features_are_the_same_wherever_their_arrays_lie():
    crop = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    held = [(np.empty(4096 + 4 * n, np.float32), heads.head_features(crop)) for n in range(100)]
    assert len({features.tobytes() for _, features in held}) == 1


def naive_block_roots(grey):
    def blurred(plane, sigma):
        return cv2.GaussianBlur(plane, (0, 0), sigma)

    def binary(plane, radius):
        padded, code = np.pad(plane, 4, "reflect"), 0
        for bit in range(8):
            x, y = (4 + round(radius * part(-bit * np.pi / 4)) for part in (np.cos, np.sin))
            code += (padded[y : y + 64, x : x + 64] >= plane) << bit
        return BIN_OF_PATTERN[code]

    y, x = np.mgrid[-3:4, -3:4]
    waves = [
        np.exp(-2j * np.pi * (u * x + v * y) / 7) for u, v in ((1, 0), (0, 1), (1, 1), (-1, 1))
    ]
    parts = [
        ndimage.correlate(grey, part, mode="mirror") for w in waves for part in (w.real, w.imag)
    ]
    smooth, even = blurred(grey, 0.8), blurred(np.log(grey + 8), 0.8) - blurred(np.log(grey + 8), 3)
    codes = [binary(smooth, 1), binary(smooth, 3), binary(even, 2), binary(even, 4)]
    codes.append(sum((part > 0) << bit for bit, part in enumerate(parts)))
    slots = np.array(codes, int) + 59 * np.arange(5)[:, None, None]
    blocks = [slots[:, y : y + 16, x : x + 16] for y in range(0, 56, 8) for x in range(0, 32, 8)]
    return np.sqrt([np.bincount(block.ravel(), minlength=492) for block in blocks])


def test_face_patterns_equal_plain_histograms_of_the_face_and_its_mirror_image():
    grey = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    both = sum(naive_block_roots(each.astype(np.float32)) for each in (grey, grey[:, ::-1]))
    errors = np.abs(face_patterns.face_patterns(np.dstack([grey] * 3)) - both * 255 / 32)
    assert errors[:, : 4 * 59].max() < 0.51
    # At a mirrored edge the sines are zero, of either sign.
    assert errors.reshape(7, 4, -1)[1:-1, 1:].max() < 0.51


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_a_short_tracks_subspace_has_only_the_rank_it_earned(distinct):
    templates = np.random.default_rng(0).integers(100, size=(distinct, 28, 492), dtype=np.uint8)
    bases = block_subspaces([templates.repeat(2, axis=0)]).array
    expected = np.diag(np.arange(3) < distinct).astype(float)
    assert_allclose(bases.mT @ bases, np.broadcast_to(expected, (8, 3, 3)), atol=1e-3)


def test_mirroring_swaps_left_and_right_only_where_the_names_allow():
    assert mirror_order(["front", "Front-Left", "front-right"]) == [0, 2, 1]
    assert mirror_order(["up", "down"]) is mirror_order(["left", "front"]) is None


def test_the_cascade_needs_no_download_and_a_missing_detector_is_explained(tmp_path):
    footage.write_frames(clip := tmp_path / "face.mp4", footage.portrait_frames(3))
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), DETECTOR_VARIABLE: ""}
    assert DETECTOR_VARIABLE in refusal("score", clip, "-m", "pose", env=offline)
    assert "not a YuNet" in refusal(
        "score", clip, "-m", "pose", env=offline | {DETECTOR_VARIABLE: str(clip)}
    )
    events = json_lines(
        streamer("score", clip, "-m", "pose", env=offline | {DETECTOR_VARIABLE: "cascade"}).stdout
    )
    assert [(e["task"], e["track"], e["label"]) for e in events] == [("pose", 1, "front")] * 2
    x, y, width, height = events[0]["box"]
    assert (x + width / 2, y + height / 2) == pytest.approx((0.54, 0.47), abs=0.05)


def test_a_download_that_fails_its_hash_is_refused(monkeypatch, tmp_path):
    (forged := tmp_path / "yunet.onnx").write_bytes(b"forged")
    monkeypatch.setattr(detection, "fetch", lambda *arguments: forged)
    with pytest.raises(detection.StreamerError, match="SHA-256"):
        detection._detector("", 0)


def test_left_is_the_persons_own_left(yunet):
    for pan, label in ("-90", "left"), ("-45", "front-left"), ("+00", "front"), ("+90", "right"):
        (photo,) = shared("pointing04").glob(f"p03/*s1*tilt+00_pan{pan}.jpg")
        assert [event.label for event in Model.load("pose").score(photo)] == [label]


def test_a_gallery_names_its_person_and_no_stranger_beside_the_other_tasks(
    yunet, model_file, ffmpeg, tmp_path
):
    videos = shared("face-videos")
    gallery = tmp_path / "people.model"
    streamer("faces", "add", gallery, "Tadas", videos / "Video_14.wmv")
    assert {event.label for event in Model.load(gallery).score(videos / "changeLighting.wmv")} == {
        "Tadas"
    }
    crowd = ffmpeg("-i", videos / "multi_face.avi", "-t", 3, tmp_path / "crowd.mp4")
    models = "-m", gallery, "-m", "pose", "-m", model_file
    events = windows(json_lines(streamer("score", crowd, *models).stdout))
    by_task = {task: [e for e in events if e["task"] == task] for task in ("face", "pose", "scene")}
    assert {event["label"] for event in by_task["face"]} == {"unknown"}
    assert [(e["track"], e["box"]) for e in by_task["face"]] == [
        (e["track"], e["box"]) for e in by_task["pose"]
    ]
    assert [event["track"] for event in by_task["face"]] == [1, 2, 3] * 2
    assert len(by_task["scene"]) == 2 and "track" not in by_task["scene"][0]
    watched = streamer("watch", crowd, *models, "--publish", "tcp://127.0.0.1:*")
    assert windows(json_lines(watched.stdout)) == events


def test_merging_repeated_templates_leaves_a_large_gallerys_fit_as_it_was(monkeypatch):
    signature, rng = shipped_patterns(), np.random.default_rng(0)
    faces = rng.integers(256, size=(3, 2, 64, 64, 3), dtype=np.uint8)
    orders = [0, 1, 0, 0, 1], [1, 1, 0], [0]
    people = [
        np.stack([signature.template(each[n]) for n in order])
        for each, order in zip(faces, orders, strict=True)
    ]
    exact = recognition.Recogniser.fit(signature, people)
    monkeypatch.setattr(recognition, "_MOST_ROWS", 5)
    assert recognition._rows_each([5, 3, 1]) == 2
    assert_allclose(recognition.Recogniser.fit(signature, people).weights, exact.weights, atol=1e-5)


def test_removing_a_person_leaves_no_trace(tmp_path):
    first, second, third = sorted(shared("lfw-sets/enrol").iterdir())[:3]
    edited, plain = tmp_path / "edited.model", tmp_path / "plain.model"
    for gallery, people in (edited, (first, second, third)), (plain, (first, third)):
        for person in people:
            streamer("faces", "add", gallery, person.name, person, "--cropped")
    streamer("faces", "remove", edited, second.name.upper())
    assert edited.read_bytes() == plain.read_bytes()
    assert streamer("faces", "list", edited).stdout == f"{first.name}\t10\n{third.name}\t10\n"
    assert "nobody named" in refusal("faces", "remove", edited, "Zed")
    for person in first, third:
        streamer("faces", "remove", edited, person.name)
    assert Model.load(edited).classes == []


def test_photos_with_no_face_or_several_are_named_and_phone_photos_are_read_upright(
    yunet, tmp_path
):
    (photos := tmp_path / "photos").mkdir()
    cv2.imwrite(photos / "wall.png", 0 * PORTRAIT)
    cv2.imwrite(photos / "twins.png", np.hstack([PORTRAIT, PORTRAIT]))
    cv2.imwrite(upright := tmp_path / "upright.png", PORTRAIT)
    (exif := Image.Exif())[0x0112] = 6
    Image.open(upright).rotate(90).save(photos / "phone.JPG", exif=exif, quality=95)
    done = streamer("faces", "add", tmp_path / "g.model", "Eileen", photos)
    assert (
        "wall.png: skipped: no face" in done.stderr and "twins.png: skipped: 2 faces" in done.stderr
    )
    assert [event.label for event in Model.load(tmp_path / "g.model").score(upright)] == ["Eileen"]
    before = (tmp_path / "g.model").read_bytes()
    streamer("faces", "add", tmp_path / "g.model", "Nobody", photos / "wall.png", code=1)
    assert (tmp_path / "g.model").read_bytes() == before


def test_a_users_embedding_stands_in_for_the_patterns(tmp_path):
    """With MobileNetV4, which knows nothing of faces: it must name no stranger all the same."""
    onnx = require("onnx")
    from streamer.deep.building import load_backbone
    from streamer.tasks.recipes import load_recipe

    onnx.save(
        load_backbone(load_recipe("accurate").network), network := tmp_path / "embedding.onnx"
    )
    enrolled = sorted(shared("lfw-sets/enrol").iterdir())[:3]
    data = tmp_path / "data.csv"
    rows = [f"{path},{path.name},{split}" for path in enrolled for split in ("train", "test")]
    rows += [f"{path},unknown,test" for path in sorted(shared("lfw-sets/strangers").iterdir())[:20]]
    data.write_text("\n".join(["path,label,split", *rows]))
    streamer(
        "train",
        data,
        "--task",
        "face",
        "--cropped",
        "--backbone",
        network,
        "-o",
        tmp_path / "e.model",
        "-j",
        1,
    )
    network.unlink()
    (figures,) = json_lines(
        streamer("evaluate", data, "-m", tmp_path / "e.model", "--json", "-j", 1).stdout
    )
    assert figures["named_right"] == 1 and figures["false_accepts"] <= 0.1


def test_pose_can_be_taught_from_crops(tmp_path):
    for label, pans in {"left": "-[79]*", "front": "+00", "right": "+[79]*"}.items():
        (tmp_path / label).mkdir()
        for photo in shared("pointing04-heads").glob(f"p0[1-4]/*tilt+00_pan{pans}.jpg"):
            shutil.copy(photo, tmp_path / label)
    (figures,) = json_lines(
        streamer("evaluate", tmp_path, "--task", "pose", "--cropped", "--json", "-j", 1).stdout
    )
    assert figures["accuracy"] > 0.9


def test_a_person_enrolled_from_a_dim_clip_is_named_in_daylight(yunet, tmp_path):
    videos, gallery = shared("face-videos"), tmp_path / "people.model"
    streamer("faces", "add", gallery, "him", videos / "changeLighting.wmv")
    labels = [event.label for event in Model.load(gallery).score(videos / "Video_14.wmv")]
    assert labels.count("him") > len(labels) / 2
