import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import centres_of, scene, texture
from PIL import Image

import hearsee
from hearsee.media.inputs import inputs_in
from hearsee.media.photo import Photo
from hearsee.media.scaling import scale_bilinear

Turn = Image.Transpose
STORED = {  # how a camera stores the upright picture under each orientation
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 1, 2, 3, 6]))
def test_scaling_is_bilinear_between_pixel_centres(width, height, columns, rows, factor):
    width, height = (factor * columns, factor * rows) if factor else (width, height)
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    scale_bilinear(pixels[:, ::-1], planes := np.empty((3, rows, columns), np.uint8))
    expected = pixels[:, ::-1].astype(float)
    for axis, count in ((0, rows), (1, columns)):
        centres = (np.arange(count) + 0.5) * expected.shape[axis] / count - 0.5
        expected = np.apply_along_axis(lambda line, at=centres: np.interp(at, range(len(line)), line), axis, expected)
    assert np.abs(planes.transpose(1, 2, 0) - expected).max() <= 3  # weights have 7 bits, and noise has steps of 255


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "size"), [("jpg", (320, 192)), ("jpg", (2560, 1536)), ("png", (320, 192)), ("tif", (320, 192))]
)
def test_coordinates_are_those_of_the_photo_as_it_is_shown(pose, tmp_path, orientation, suffix, size):
    upright, exif = Image.fromarray(scene(centre := np.array(size) * (0.2625, 0.3125), size=size)), Image.Exif()
    exif[0x112] = orientation
    (upright.transpose(STORED[orientation]) if orientation > 1 else upright).save(
        path := tmp_path / f"a.{suffix}", exif=exif
    )
    [frame] = pose.stream(path)
    assert (frame.width, frame.height) == size
    with Image.open(path) as opened:
        for people in (frame.people, pose.estimate(opened), pose.estimate(io.BytesIO(path.read_bytes()))):
            assert np.allclose(centres_of(people), [centre], atol=0.01)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("P", "gif"), ("RGBA", "png"), ("CMYK", "tif"), ("CMYK", "jpg"), ("RGB", "webp"), ("RGB", "bmp")],
)
def test_every_colour_mode_gives_the_same_people(pose, tmp_path, mode, suffix):
    image = Image.fromarray(pixels := scene((84, 60))).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(path := tmp_path / f"a.{suffix}")
    for source in (image, path, path.rename(tmp_path / "no ending") if suffix == "bmp" else str(path))[
        :: 2 if suffix == "bmp" else 1
    ]:
        assert np.array_equal(next(pose.stream(source)).people.boxes, pose.estimate(pixels).boxes)


def test_grey_deep_and_float_pictures_give_the_same_pixels(tmp_path):
    grey = texture(30, 20)[..., 0]
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    images = [
        Image.fromarray(grey),
        Image.fromarray(grey).convert("LA"),
        Image.fromarray(grey).convert("I"),
        Image.fromarray(grey / np.float32(255)),
    ]
    for source in (grey, grey[..., None], grey.astype(np.uint16) * 257, grey / 255, tmp_path / "deep.png", *images):
        assert np.array_equal(Photo(source).pixels(), np.dstack([grey] * 3))


def test_nobody_is_found_in_what_is_wholly_transparent(pose):
    assert len(pose.estimate(np.dstack([scene((84, 60)), np.full((192, 320), 90, np.uint8)]))) == 1
    assert len(pose.estimate(np.dstack([scene((84, 60)), np.zeros((192, 320), np.uint8)]))) == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 50, 60), np.uint8), "move the channels last"),
        (np.zeros((0, 60, 3), np.uint8), "is 60 x 0 pixels"),
        (np.full((5, 6, 3), 200.0), "from 0 to 1"),
        (np.full((5, 6, 3), np.nan), "from 0 to 1"),
        (np.zeros((5, 6, 3), int), "not int64"),
        (None, "not NoneType"),
        (io.BytesIO(), "is empty"),
        (io.BytesIO(b"%!PS-Adobe-3.0 EPSF-3.0"), "not a photo"),
        (io.BytesIO(b"\0\0\0\x18ftypheic\0\0\0\0"), "HEIC"),
        (io.BytesIO(b"P6 20000 20000 255 "), "more pixels than the limit"),
        ("https://example.invalid/a.jpg", "URLs are not fetched"),
    ],
)
def test_what_is_no_photo_is_refused_by_cause(pose, source, message):
    with pytest.raises(hearsee.MediaError, match=message):
        pose.estimate(source)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_a_photo_that_is_cut_short_or_damaged_never_gives_another_error(pose, format):
    Image.fromarray(texture(64, 48)).save(file := io.BytesIO(), format)
    content, random = np.frombuffer(file.getvalue(), np.uint8), np.random.default_rng(0)
    for length in (20, len(content) // 2):
        with pytest.raises(hearsee.MediaError, match="damaged or cut short"):
            pose.estimate(io.BytesIO(content[:length]))
    for _ in range(20):
        damaged = content.copy()
        damaged[random.integers(30, len(content), 3)] ^= 255
        pose_or_error = list(pose.stream([io.BytesIO(damaged)], on_error=(errors := []).append))
        assert len(pose_or_error) + len(errors) == 1


def test_folders_and_globs_give_their_pictures_in_natural_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "a/10.JPG",
        "a/2.png",
        "a/._2.png",
        "a/notes.txt",
        "a/clip.mp4",
        "a/b/1.jpg",
        "x[1].jpg",
        "empty/c/1.jpg",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()

    def names(*sources):
        return [one.given for one in inputs_in(sources)]

    assert names("a") == ["a/2.png", "a/10.JPG", "a/clip.mp4"]
    assert names("a/**/*.jpg", "x[1].jpg", 1) == ["a/b/1.jpg", "x[1].jpg", "camera:1"]
    for source, message in (("empty", "subfolders"), ("*.webp", "matches no photo")):
        with pytest.raises(hearsee.MediaError, match=message):
            names(source)
