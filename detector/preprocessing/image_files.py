"""Decode an image file, or say why it cannot be one row."""

import threading
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import IO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from ..errors import UnreadableError

MAX_PIXELS = 65_000_000
"""A phone's photograph of "64 megapixels" has 64.1 million."""

# Pillow would hand some other formats to outside programs.
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "HEIF")
_WHITE_IS_ZERO, _REDUCED_COPY, _SIGNED, _PLANES = 0, 1, 2, 2
"""Values of TIFF tags."""
_OVERSHOOT = 0.25
"""Resampling and filtering leave floats up to this share of their range outside it."""
_DIMMEST = 16
"""A picture whose values all lie below this was hardly meant to run to 255."""

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def decode_image(file: IO[bytes], formats: Sequence[str] = IMAGE_FORMATS) -> Image.Image:
    """Give the image upright, with 8 bits a channel. Its size is checked before it is decoded."""
    too_large = UnreadableError(f"over the limit of {MAX_PIXELS // 10**6} million pixels")
    # Pillow remarks on odd metadata. Threads that hid its warnings at once would hide all for good.
    is_main = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(action="ignore") if is_main else nullcontext():
        try:
            opened = Image.open(file, formats=tuple(formats))
        except UnidentifiedImageError as error:
            kinds = "a kind of image that can be read"
            kinds = kinds if formats is IMAGE_FORMATS else " or ".join(formats)
            raise UnreadableError(f"not {kinds}, or damaged") from error
        except Image.DecompressionBombError as error:
            raise too_large from error
        if opened.width * opened.height > MAX_PIXELS:
            raise too_large
        if _has_more_pictures(opened):
            raise UnreadableError("it has several pages or frames; save each as a file of its own")
        if _is_misread_by_pillow(opened):
            raise UnreadableError("this kind of TIFF cannot be read; save it as PNG")
        image = ImageOps.exif_transpose(opened)
        if image.mode[0] in "IF":
            return _with_eight_bits(image, opened)
        return _with_alpha(image) if image.mode == "P" or image.has_transparency_data else image


def _has_more_pictures(image: Image.Image) -> bool:
    """A camera's JPEG may carry a preview, and a TIFF smaller copies. Those do not count.

    Nor do the other pictures of a phone's HEIC, which says which of them is the photograph.
    """
    if image.format in ("MPO", "HEIF") or not getattr(image, "is_animated", False):
        return False
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return True
    more = any(
        page.tell() and not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_COPY
        for page in ImageSequence.Iterator(image)
    )
    image.seek(0)
    return more


def _is_misread_by_pillow(image: Image.Image) -> bool:
    """Pillow gives wrong pixels, and no error, for these three kinds of TIFF."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    tags, names = image.tag_v2, ExifTags.Base
    bits, compressed = tags.get(names.BitsPerSample, [1]), tags.get(names.Compression, 1) != 1
    planar = len(bits) > 1 and tags.get(names.PlanarConfiguration) == _PLANES
    signed_bytes = bits[0] == 8 and _SIGNED in tags.get(names.SampleFormat, ())
    deep_planes = bits[0] > 8 and planar and not compressed
    big_endian_words = bits[0] == 32 and compressed and tags.prefix == b"MM"
    return bool(signed_bytes or deep_planes or big_endian_words)


def _with_eight_bits(image: Image.Image, opened: Image.Image) -> Image.Image:
    """Rescale 16 or 32 bits. Pillow would clip them at 255, and ignore a tag that white is zero."""
    deep, tags = np.asarray(image, np.float32), getattr(opened, "tag_v2", {})
    low, high = float(deep.min()), float(deep.max())
    if image.mode.startswith("I;16") or (image.mode, opened.format) == ("I", "PPM"):
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0] - 1
    else:
        white = next((top for top in (1, 255) if high <= top * (1 + _OVERSHOOT)), 65535)
        inside = -_OVERSHOOT * white <= low and high <= white * (1 + _OVERSHOOT)
        if not inside or (image.mode == "F" and white == 255 and high < _DIMMEST):
            raise UnreadableError(
                f"its values run from {low:.4g} to {high:.4g}, so black and white are unknown; "
                "save it with 8 or 16 bits, or as floats from 0 to 1"
            )
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        deep = white - deep
    return Image.fromarray((deep * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _with_alpha(image: Image.Image) -> Image.Image:
    """A drawing in one colour on nothing is blank without its alpha, so it gets a background."""
    image = image.convert("RGBA")
    pixels = np.asarray(image).reshape(-1, 4)
    if np.ptp(pixels[:, :3], axis=0).any() or not np.ptp(pixels[:, 3]):
        return image
    background = "black" if pixels[0, :3].mean() > 127 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image)
