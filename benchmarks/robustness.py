"""The fraction of heads detected in clean photos that are still detected after image corruption."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from PIL import Image

import eyeline
from eyeline.analysis.association import match_boxes
from eyeline.geometry import boxes
from eyeline.media.discovery import read_image
from eyeline.media.transforms import resize_image

MIN_SCORE, MIN_HEAD_SIZE_PX = 0.8, 40
Corruption = Callable[[np.ndarray, float], np.ndarray]  # (image, head size in pixels)


def scale_image(image: np.ndarray, scale: float) -> np.ndarray:
    return resize_image(image, round(image.shape[1] * scale), round(image.shape[0] * scale))


def darken_image(image: np.ndarray, _: float) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    return (image * 0.15 + noise).clip(0, 255).astype(np.uint8)


CORRUPTIONS: dict[str, Corruption] = {
    "dark": darken_image,
    "grayscale": lambda image, _: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY),
    "defocus blur": lambda image, size: cv2.GaussianBlur(image, (0, 0), size / 20),
    "motion blur": lambda image, size: cv2.blur(image, (round(size / 6), 1)),
    "22 px": lambda image, size: scale_image(image, 22 / size),
    "500 px": lambda image, size: scale_image(image, 500 / size),
}


def detect_head_boxes(image: np.ndarray, image_path: Path, min_score: float = 0) -> np.ndarray:
    Image.fromarray(image).save(image_path)
    (scene,) = eyeline.analyze(image_path)
    return np.reshape([head.box for head in scene.heads if head.score > min_score], (-1, 4))


def main(photos: Path, count: int = 150) -> None:
    match_counts, head_count = Counter[str](), 0
    with TemporaryDirectory() as temp_directory:
        for path in sorted(photos.glob("*.jpg"))[:count]:
            image, image_path = read_image(path), Path(temp_directory, "photo.bmp")
            clean_boxes = detect_head_boxes(image, image_path, MIN_SCORE)
            clean_boxes = clean_boxes[boxes.get_sizes(clean_boxes) >= MIN_HEAD_SIZE_PX]
            head_count += len(clean_boxes)
            for name, corrupt in CORRUPTIONS.items() if len(clean_boxes) else ():
                corrupted_image = corrupt(image, float(boxes.get_sizes(clean_boxes).min()))
                corrupted_boxes = (
                    detect_head_boxes(corrupted_image, image_path)
                    * len(image)
                    / len(corrupted_image)
                )
                match_counts[name] += len(match_boxes(clean_boxes, corrupted_boxes, 0.6))
    print(
        f"Of {head_count} heads:",
        ", ".join(
            f"{name} {match_count / head_count:.0%}" for name, match_count in match_counts.items()
        ),
    )


if __name__ == "__main__":
    typer.run(main)
