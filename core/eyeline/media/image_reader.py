"""A single image as a media source with one frame."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from eyeline.errors import EyelineError
from eyeline.media.source import MAX_PIXEL_COUNT, Frame, MediaSource, check_frame_size

# check_frame_size rejects oversized images with its own error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
register_heif_opener()

MAX_UNIT_RANGE_PEAK = 32  # float images that peak below this have white at 1.0, or are HDR


class ImageSource(MediaSource):
    def __init__(self, path: Path) -> None:
        try:
            samples = self._read_samples(path)
        except Image.DecompressionBombError as error:
            raise EyelineError(
                path, f"over the limit of {MAX_PIXEL_COUNT // 10**6} megapixels"
            ) from error
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, cv2.error) as error:
            raise EyelineError(path, "not an image, or a damaged one") from error
        self.path, self.times = path, np.zeros(1)
        self.height, self.width = samples.shape[:2]
        check_frame_size(path, self.width, self.height)
        image = convert_to_uint8(samples)
        self._image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)

    def _read_samples(self, path: Path) -> np.ndarray:
        """Return upright grayscale or RGB samples at the file's own bit depth."""
        try:
            image = Image.open(path)
        except UnidentifiedImageError:
            if path.suffix.lower() not in (".tif", ".tiff"):
                raise
            return _read_deep_color(path)
        with image:
            check_frame_size(path, *image.size)
            # An MPO's other frames are previews and depth maps.
            if image.format != "MPO" and (frame_count := getattr(image, "n_frames", 1)) > 1:
                self.notice = f"contains {frame_count} images; only one is analysed"
            if image.mode.startswith(("I", "F")):
                return np.asarray(ImageOps.exif_transpose(image))
            if _has_deep_color(image):
                return _read_deep_color(path)
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))

    def read_frames(self, start: int = 0) -> Iterator[Frame]:
        if start == 0:
            yield Frame(0, 0.0, self._image)


def _has_deep_color(image: ImageFile.ImageFile) -> bool:
    """Whether the decoder's arguments name 16-bit samples, as a raw mode or a PPM maximum."""
    return any(";16" in str(tile.args) or "65535" in str(tile.args) for tile in image.tile) and (
        image.format in ("PNG", "PPM", "TIFF")
    )


def _read_deep_color(path: Path) -> np.ndarray:
    """Pillow truncates 16-bit colour to its high byte, and cannot open floating-point colour."""
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if samples is None:
        raise ValueError("OpenCV cannot decode the image")
    return np.ascontiguousarray(samples[..., ::-1])


def convert_to_uint8(samples: np.ndarray) -> np.ndarray:
    """Scale by the smallest even bit depth that holds the samples, as files do not state theirs."""
    if samples.dtype == np.uint8:
        return samples
    values = np.nan_to_num(samples.astype(np.float32), posinf=0, neginf=0)
    if samples.dtype.kind == "f" and (peak := np.percentile(values, 99.9)) < MAX_UNIT_RANGE_PEAK:
        scale = 255 / max(float(peak), 1)
        return np.asarray(np.rint(values * scale).clip(0, 255), np.uint8)
    bit_depth = max(int(values.max()).bit_length(), 8)
    return np.asarray((values / 2.0 ** (bit_depth + bit_depth % 2 - 8)).clip(0, 255), np.uint8)
