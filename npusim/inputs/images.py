"""A PNG or JPEG picture as a model's input."""

import io
import math
import warnings
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.program import Tensor

SUFFIXES = (".png", ".jpg", ".jpeg")
UNREAD_SUFFIXES = (".bmp", ".webp", ".gif", ".tif", ".tiff", ".heic", ".avif", ".ppm", ".pgm")
MAGICS = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")
_MODES = {1: "L", 3: "RGB"}  # by the number of channels
_WHITE = 255


class PixelRange(NamedTuple):
    """The real values that the model was trained to see for black and for white."""

    black: float
    white: float

    @classmethod
    def parse(cls, text: str) -> "PixelRange":
        try:
            black, white = map(float, text.split(","))
        except ValueError:
            black = white = math.nan
        if not math.isfinite(white - black) or black == white:
            raise Error(f"a pixel range is two different numbers, as in 0,1 or -1,1, not '{text}'")
        return cls(black, white)


class _Layout(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool = False


def _layout(tensor: Tensor) -> _Layout:
    match tensor.shape:
        case (1, 1 | 3 as channels, height, width) if tensor.dim_order and height > 1:
            return _Layout(height, width, channels, channels_first=True)
        case (1, height, width, 1 | 3 as channels) | (height, width, 1 | 3 as channels) if height > 1:
            return _Layout(height, width, channels)
        case (1, 1 | 3 as channels, height, width) | (1 | 3 as channels, height, width) if height > 1:
            return _Layout(height, width, channels, channels_first=True)
        case (height, width) if height > 1:
            return _Layout(height, width, 1)
    raise Error(f"input '{tensor.name}' has the shape {tensor.shape}, which is not one image of 1 or 3 channels")


def _range_for(tensor: Tensor, given: PixelRange | None) -> PixelRange | None:
    """None if the pixels are to span an 8-bit type."""
    if given is None and tensor.dtype.kind in "iu" and tensor.dtype.itemsize == 1:
        return None
    if tensor.dtype.kind != "f" and not (tensor.quantization and tensor.quantization.scale > 0):
        raise Error(f"input '{tensor.name}' is {tensor.dtype} with no scale, so pixels cannot be quantised for it")
    return given or PixelRange(0, 1)


def rule(tensor: Tensor, pixel_range: PixelRange | None) -> str:
    """What `read_image` does, in words."""
    layout, real = _layout(tensor), _range_for(tensor, pixel_range)
    if real:
        values = f"the real values {real.black:g} to {real.white:g}"
    else:
        values = f"{np.iinfo(tensor.dtype).min} to {np.iinfo(tensor.dtype).max}"
    colour = "grey" if layout.channels == 1 else "RGB"
    return f"pictures stretched to {layout.width}x{layout.height} {colour}, with black to white as {values}"


def read_image(tensor: Tensor, data: bytes, pixel_range: PixelRange | None = None) -> np.ndarray:
    pixels, real = _pixels(data, _layout(tensor)).reshape(tensor.shape), _range_for(tensor, pixel_range)
    if real is None:
        return (pixels.astype(np.int16) + np.iinfo(tensor.dtype).min).astype(tensor.dtype)
    values = real.black + pixels / _WHITE * (real.white - real.black)
    if tensor.quantization and tensor.dtype.kind != "f":
        levels, kind = values / tensor.quantization.scale, np.iinfo(tensor.dtype)
        values = (np.trunc(levels + np.copysign(0.5, levels)) + tensor.quantization.zero_point).clip(kind.min, kind.max)
    return values.astype(tensor.dtype)


def _pixels(data: bytes, layout: _Layout) -> np.ndarray:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):  # about metadata and transparency, neither of which is used
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            image = ImageOps.exif_transpose(Image.open(io.BytesIO(data), formats=("PNG", "JPEG")))
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert(_MODES[layout.channels])
    except UnidentifiedImageError:
        raise Error("it is not a PNG or JPEG picture") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise Error(f"the picture cannot be read: {error}") from None
    except Exception:  # the library meets damaged metadata with errors of every kind
        raise Error("the picture cannot be read: its metadata is damaged; save it again without that") from None
    pixels = np.atleast_3d(np.asarray(image.resize((layout.width, layout.height), Image.Resampling.BILINEAR)))
    return pixels.transpose(2, 0, 1) if layout.channels_first else pixels
