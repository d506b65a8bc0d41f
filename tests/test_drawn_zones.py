"""How the zones that were drawn in the web app join those of a config."""

import shutil

import pytest
from support import ROOT, json_lines, streamer

from streamer.errors import NewerError, StreamerError
from streamer.live.config import CameraConfig, Config, ZoneConfig
from streamer.live.drawn_zones import Drawing, with_drawn_zones, write_drawings

STORED = ROOT / "tests/stored/zones-1/cameras.zones.json"
HALF = 0.0, 0.0, 0.5, 1.0


def gate(tmp_path, drawing=None, **fields):
    """Give the models of the whole picture, and the crop and models of each zone."""
    shutil.copy(STORED, tmp_path)
    if drawing:
        write_drawings(tmp_path / STORED.name, {"gate": drawing})
    cameras = CameraConfig("gate", "0", **fields), CameraConfig("yard", "1", models="b/other.model")
    config = with_drawn_zones(
        Config(cameras=cameras, models="a/usual.model"), tmp_path / "cameras.toml"
    )
    assert config.cameras[1] == cameras[1]
    camera = config.cameras[0]
    return camera.models, {z.name: (z.crop, config.models_of(camera, z)) for z in camera.zones}


def test_stored_zones_add_to_a_camera_and_take_nothing_from_it(tmp_path):
    assert gate(tmp_path) == (
        ("a/usual.model",),
        {
            "path": ((0.1, 0.2, 0.3, 0.4), ("b/other.model",)),
            "door": ((0.5, 0.5, 0.5, 0.5), ("a/usual.model",)),
        },
    )


def test_the_configs_zone_wins_and_its_unlabelled_whole_stays_so(tmp_path):
    whole, zones = gate(tmp_path, zones=(ZoneConfig("door", HALF),))
    assert not whole and zones["door"] == (HALF, ("a/usual.model",)) and "path" in zones


def test_the_whole_picture_can_be_given_up_but_never_everything(tmp_path):
    only = Drawing((ZoneConfig("left", HALF, ("own",)),), keeps_whole=False)
    assert gate(tmp_path, only, models="own.model") == ((), {"left": (HALF, ("own.model",))})
    assert gate(tmp_path, Drawing(keeps_whole=False), models="own.model") == ("own.model", {})


@pytest.mark.parametrize(("text", "error"), [("{", StreamerError), ('{"version": 2}', NewerError)])
def test_a_file_that_cannot_be_read_is_named(tmp_path, text, error):
    (tmp_path / "zones.json").write_text(text)
    with pytest.raises(error, match=r"zones\.json"):
        with_drawn_zones(Config(cameras=(CameraConfig("gate", "0"),), state=str(tmp_path)), None)


def test_recordings_are_scored_with_them(tmp_path, model_file, rain):
    shutil.copy(STORED, tmp_path)
    text = f'models = ["{model_file}"]\n[[cameras]]\nname = "gate"\nurl = "0"\n'
    (config := tmp_path / "cameras.toml").write_text(text)
    events = json_lines(streamer("score", rain, "--config", config, "-j", 1).stdout)
    assert {event.get("zone") for event in events} == {None, "path", "door"}
