"""Square renders of heads with their labels, on disk."""

from pathlib import Path

import numpy as np

from eyeline.datasets.head_crops import JpegHeadDataset, encode_jpeg, extract_head_crop
from eyeline.models.head_prediction import CROP_SIZE
from recipes import backgrounds

RENDER_SIZE = 160
CONTEXT, CLOSEUP_CONTEXT = (
    1.8,
    1.0,
)  # a sample's side over its head's, and the same for the eyes' samples
LABEL_DTYPE = np.dtype(
    [
        ("is_head", "f4"),
        ("box", "f4", 4),
        ("forward", "f4", 3),
        ("gaze", "f4", 3),
        # The four fields that position the head mesh in the image:
        ("rotation", "f4", (3, 3)),
        ("eye", "f4", 2),
        ("face_size", "f4"),  # Avatar.face_size, in pixels
        ("distance", "f4"),
        ("origin", "U100"),  # the avatar
    ]
)


class RenderSet:
    def __init__(self, directory: Path) -> None:
        self.images = np.load(directory / "images.npy", mmap_mode="r")
        self.labels = np.load(directory / "labels.npy")

    def __len__(self) -> int:
        return len(self.labels)

    def to_dataset(
        self, clips: np.ndarray, rng: np.random.Generator, size: int = CROP_SIZE
    ) -> JpegHeadDataset:
        """Each row of `clips` gives the renders that share one background."""

        def encode_clip(rows: np.ndarray) -> list[np.ndarray]:
            background_weights = backgrounds.generate_background(rng, RENDER_SIZE, RENDER_SIZE)
            images = (
                backgrounds.composite_over(self.images[row], background_weights) for row in rows
            )
            placed = zip(images, self.labels["box"][rows], strict=True)
            return [encode_jpeg(extract_head_crop(image, box, size), 70) for image, box in placed]

        # The eye frame's x and y point the other way.
        gaze = self.labels["gaze"][clips[:, clips.shape[1] // 2]] * (-1, -1, 1)
        return JpegHeadDataset.from_clips(map(encode_clip, clips), gaze)

    @staticmethod
    def save(directory: Path, samples: list[tuple[np.ndarray, np.ndarray]]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        np.save(directory / "images.npy", np.stack([image for image, _ in samples]))
        np.save(directory / "labels.npy", np.stack([label for _, label in samples]))
