"""Still pictures, from files, Pillow images and arrays, as 8-bit RGB the way up that they are shown."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from hearsee.errors import MediaError, cause
from hearsee.media.arrays import Array, Pixels
from hearsee.media.listing import is_seekable
from hearsee.media.output import atomic_file
from hearsee.media.picture import MOST_PIXELS, Picture, check_size
from hearsee.media.scaling import scale_bilinear

PhotoSource: TypeAlias = str | os.PathLike[str] | BinaryIO | Image.Image | Array

# Pillow would hand some other formats to programs such as Ghostscript. It has HEIF only with a plug-in.
_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pnm"),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2",),
    "HEIF": (".heic", ".heif"),
}
PHOTO_SUFFIXES = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1")
_BACKDROP = 114  # for wholly transparent pixels, whose stored colour nobody sees
_QUALITY = 90
_LARGE, _SPARE = 4, 1.5  # times the wanted size: from which a JPEG is decoded smaller, and what is left of it at least


class Photo(Picture):
    """It is read when it is first needed, and so by whichever thread works on it."""

    def __init__(self, source: PhotoSource) -> None:
        if not (isinstance(source, str | os.PathLike | Image.Image | np.ndarray) or _is_binary_file(source)):
            raise MediaError(f"expected a path, a binary file, a PIL image or an array, not {type(source).__name__}")
        self.source = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self._given, self._name = source, self.source or str(getattr(source, "name", "the image"))
        self._pixels = _from_array(source) if isinstance(source, np.ndarray) else None
        self._jpeg: tuple[bytes, tuple[int, int]] | None = None  # a file that is not decoded yet, and its size

    @property
    def size(self) -> tuple[int, int]:
        self._read()
        return self._jpeg[1] if self._jpeg else super().size

    def pixels(self) -> Pixels:
        self._read()
        if self._pixels is None:
            self._pixels = self._decoded_jpeg(1)
        return self._pixels

    def scale_into(self, planes: Pixels) -> None:
        """A large JPEG is decoded at a fraction of its size, in a fraction of the time."""
        (width, height), factor = self.size, self.size[0] / planes.shape[2]
        fitting = [
            one for one in (8, 4, 2) if factor >= max(_LARGE, _SPARE * one) and not (width % one or height % one)
        ]
        scale_bilinear(self._decoded_jpeg(fitting[0]) if self._jpeg and fitting else self.pixels(), planes)

    def _read(self) -> None:
        if self._pixels is not None or self._jpeg:
            return
        with _explained(self._name), ExitStack() as stack:
            given: Any = self._given
            if isinstance(given, Image.Image):
                self._pixels = _from_image(given, self._name)
                return
            file = stack.enter_context(Path(self.source).open("rb")) if self.source is not None else given
            file = file if is_seekable(file) else io.BytesIO(file.read())
            image = stack.enter_context(_opened(file, self._name))
            self.profile = image.info.get("icc_profile") if image.mode.startswith("RGB") else None
            if image.format not in ("JPEG", "MPO"):
                self._pixels = _from_image(image, self._name)
                return
            check_size(self._name, *image.size)
            is_sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            file.seek(0)
            self._jpeg = file.read(), image.size[::-1] if is_sideways else image.size

    def _decoded_jpeg(self, divisor: int) -> Pixels:
        assert self._jpeg
        with _explained(self._name), Image.open(io.BytesIO(self._jpeg[0]), formats=["JPEG"]) as image:
            image.draft(None, (image.width // divisor, image.height // divisor))
            return _from_image(image, self._name)


def stated_pixels(file: BinaryIO, name: str) -> int:
    """From its header alone. Past Pillow's own limit it is only known to be larger."""
    with _explained(name):
        try:
            width, height = _opened(file, name).size
        except Image.DecompressionBombError:
            return MOST_PIXELS + 1
    return width * height


def _is_binary_file(source: object) -> bool:
    return hasattr(source, "read") and not isinstance(source, io.TextIOBase)


def photo_format(head: bytes) -> str | None:
    """By the first 16 bytes of a file."""
    if head[4:12] in HEIF_BRANDS:
        return "HEIF"
    for load in (Image.preinit, Image.init):  # the second imports every plug-in
        load()
        for name in (name for name in _FORMATS if name in Image.OPEN):
            if (accepts := Image.OPEN[name][1]) and accepts(head) is True:
                return name
    return None


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise MediaError(f"{name}: has more pixels than the limit of {MOST_PIXELS:,}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's decoders raise all of these
        is_damaged = not getattr(error, "errno", None)
        reason = "its header cannot be read" if isinstance(error, UnidentifiedImageError) else cause(error)
        hint = "; URLs are not fetched, so download it first" if "://" in name else ""
        raise MediaError(f"{name}: {'is damaged or cut short: ' * is_damaged}{reason}{hint}") from error


def _opened(file: BinaryIO, name: str) -> Image.Image:
    file.seek(0)
    if not (head := file.read(16)):
        raise MediaError(f"{name}: is empty")
    if not (kind := photo_format(head)):
        raise MediaError(f"{name}: is not a photo in a format that hearsee reads")
    if kind not in Image.OPEN:
        raise MediaError(f"{name}: is a HEIC photo, which Pillow cannot read on its own; convert it to JPEG")
    return Image.open(file, formats=[kind])


def _from_image(image: Image.Image, name: str) -> Pixels:
    check_size(name, *image.size)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting would clip them at 255
        values = np.asarray(image)
        tops = {"F": (1, 255), "I": (255,)}.get(image.mode, ())  # these two do not say what white is
        top = next((one for one in tops if values.max() <= one), 65535)
        return _from_array(np.nan_to_num(values / np.float32(top)).clip(0, 1))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return _from_array(np.asarray(image if image.mode == mode else image.convert(mode)))


def _from_array(array: Array) -> Pixels:
    shape, array = list(array.shape), array[..., None] if array.ndim == 2 else np.asarray(array)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        hint = "; move the channels last" if array.ndim == 3 and shape[0] in (1, 3, 4) else ""
        raise MediaError(f"an image's array must be (height, width), or that with 3 or 4 channels, not {shape}{hint}")
    check_size("the array", shape[1], shape[0])
    if array.dtype.kind == "f":
        if not 0 <= array.min() <= array.max() <= 1:
            raise MediaError("an image's floats must lie from 0 to 1; for values up to 255, pass uint8")
        array = np.rint(array * np.float32(255)).astype(np.uint8)
    elif array.dtype.kind == "u" and array.dtype.itemsize == 2:
        array = (array >> 8).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise MediaError(f"an image's array must be of uint8, uint16 or floats, not {array.dtype}")
    if array.shape[2] == 4:
        return array[..., :3] if array[..., 3].all() else np.where(array[..., 3:], array[..., :3], _BACKDROP)
    return array if array.shape[2] == 3 else array.repeat(3, 2)


def save_photo(image: Image.Image, path: Path, profile: bytes | None) -> None:
    """In the format that the name's ending stands for."""
    with atomic_file(path) as file:
        image.save(file, PHOTO_SUFFIXES[path.suffix.lower()], quality=_QUALITY, compress_level=3, icc_profile=profile)
