"""An image of the heads whose gaze estimate changed most: baseline above, trained model below."""

from pathlib import Path

import cv2
import numpy as np

from eyeline.datasets.head_crops import HeadDataset
from eyeline.geometry.camera import compute_angle
from eyeline.media.transforms import resize_image
from eyeline.utils.files import write_atomically

CELL_SIZE_PX, COLUMN_COUNT = 150, 6
WHITE, BLACK, ESTIMATE_COLOR = (255, 255, 255), (0, 0, 0), (240, 228, 66)


def _draw_example(crop: np.ndarray, estimate: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Draw `estimate` as an arrow, `ground_truth` as a circle, and the error in degrees."""
    image = resize_image(crop, CELL_SIZE_PX, CELL_SIZE_PX)
    center = (CELL_SIZE_PX // 2, CELL_SIZE_PX // 2)
    marker_position, tip = (
        np.rint(CELL_SIZE_PX * (0.5 - 0.42 * gaze[:2])).astype(int).tolist()
        for gaze in (ground_truth, estimate)
    )
    for marker_color, arrow_color, width in ((BLACK, BLACK, 4), (WHITE, ESTIMATE_COLOR, 2)):
        cv2.circle(image, marker_position, 6, marker_color, width, cv2.LINE_AA)
        cv2.arrowedLine(image, center, tip, arrow_color, width, cv2.LINE_AA, tipLength=0.2)
    cv2.rectangle(image, (0, CELL_SIZE_PX - 22), (36, CELL_SIZE_PX), BLACK, -1)
    text = f"{np.degrees(compute_angle(estimate, ground_truth)):.0f}"
    cv2.putText(
        image, text, (5, CELL_SIZE_PX - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, WHITE, 1, cv2.LINE_AA
    )
    return np.pad(image, ((1, 1), (1, 1), (0, 0)))


def save_example_grid(
    examples: list[tuple[HeadDataset, np.ndarray, np.ndarray]], path: Path
) -> None:
    """Write a PNG. `examples` holds (dataset, baseline gazes (n, 3), trained gazes (n, 3))."""
    columns = [
        np.vstack(
            [
                _draw_example(dataset.get_crop(i, 0), gazes[i], dataset.gaze[i])
                for gazes in (before, after)
            ]
        )
        for dataset, before, after in examples
        for i in np.argsort(-compute_angle(before, after))[: COLUMN_COUNT // len(examples)]
    ]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(cv2.imencode(".png", np.hstack(columns)[..., ::-1])[1].tobytes())
