"""A photo gives the same picture in whichever format a phone saved it."""

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from skimage.data import astronaut
from support import shared

from streamer.errors import InputError
from streamer.video.files import VideoFile
from streamer.video.hops import View

PHOTO = Image.fromarray(astronaut()[:384])


def difference(path, reference, crop=None):
    """The mean difference between two stills, in grey levels."""
    pictures = []
    for each in path, reference:
        with VideoFile(each) as video:
            (frame,) = video.frames()
        pictures.append(frame.pixels(View(128, 128, "picture", 1, crop)).astype(int))
    return np.abs(np.subtract(*pictures)).mean()


def saved(path, orientation=1, **options):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PHOTO.save(path, quality=90, exif=exif.tobytes(), **options)
    return path


@pytest.mark.parametrize("orientation", [1, 3, 5, 6])
@pytest.mark.parametrize("name, options", [("a.heic", {"tile_size": 256}), ("a.avif", {})])
def test_a_photo_equals_its_jpeg_and_is_upright(tmp_path, name, options, orientation):
    photo = saved(tmp_path / name, orientation, **options)
    jpeg = saved(tmp_path / "a.jpg", orientation)
    assert difference(photo, jpeg) < 3
    assert difference(photo, jpeg, crop=(0.5, 0, 0.5, 0.5)) < 3


def test_a_photo_in_sixteen_tiles_is_read_whole(tmp_path):
    Image.fromarray(astronaut()).save(jpeg := tmp_path / "whole.jpg", quality=95)
    assert difference(shared("codec-samples") / "made-tiled.heic", jpeg) < 3


@pytest.mark.parametrize("name", ["cut.heic", "cut.avif"])
def test_a_cut_photo_is_refused(tmp_path, name):
    path = saved(tmp_path / name)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        difference(path, path)
