"""Fit and validate the constants of `eyeline.analysis.reidentification` on COCO photos.

    python -m benchmarks.reidentification PHOTOS KEYPOINTS SIZES_CSV

PHOTOS holds COCO's train2017 images, KEYPOINTS their keypoints as YOLO text files, and SIZES_CSV
the image_id, width and height of the photos that may be used.

Different people come from the same photo, so they share lighting and often uniforms. The same
person is two simulated shots of one photo, which differ in framing, lighting and background but
not in viewpoint: the false match rate is realistic, and the recall is an upper bound.
"""

import csv
import sys
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.optimize import minimize

import eyeline
from eyeline.analysis import reidentification as reid
from eyeline.geometry import boxes

PHOTO_COUNT = 900
MIN_FACE_SPAN = 0.065  # of the face keypoints, as a fraction of the image width
FALSE_MATCH_RATE = 0.03  # at the threshold, among different people in one photo
HEAD_SIZE_PX, SHOT_SIZE_PX = 24, 78

type Person = tuple[np.ndarray, np.ndarray]  # RGB image and head box


def iter_group_photos(
    keypoint_directory: Path, sizes_path: Path
) -> Iterator[tuple[str, np.ndarray, tuple[int, int]]]:
    """Yield name, (n, 2) face centers in pixels and size of each photo with two large faces."""
    with sizes_path.open(newline="") as file:
        for row in csv.DictReader(file):
            name, size = f"{int(row['image_id']):012}", (int(row["width"]), int(row["height"]))
            lines = (keypoint_directory / f"{name}.txt").read_text().splitlines()
            faces = (np.array(line.split()[5:20], float).reshape(5, 3) for line in lines)
            visible = (face[face[:, 2] > 0, :2] for face in faces)
            centers = [
                p.mean(axis=0) for p in visible if len(p) and np.ptp(p[:, 0]) > MIN_FACE_SPAN
            ]
            if len(centers) > 1:
                yield name, np.multiply(centers, size), size


def load_groups(photos: Path, keypoints: Path, sizes_path: Path) -> list[list[Person]]:
    """Return each photo's people: the detected heads that contain exactly one labelled face."""
    groups, photos_by_name = {}, {}
    with TemporaryDirectory() as directory:
        for name, centers, size in islice(iter_group_photos(keypoints, sizes_path), PHOTO_COUNT):
            image = cv2.resize(np.asarray(cv2.imread(str(photos / f"{name}.jpg"))), size)
            # Sorted by size, because the detector is slow after a change of input shape.
            cv2.imwrite(f"{directory}/{size[0]}x{size[1]}_{name}.bmp", image)
            photos_by_name[name] = image[..., ::-1], centers
        for scene in eyeline.analyze(directory):
            name = Path(scene.source).stem.partition("_")[2]
            image, centers = photos_by_name[name]
            boxes_by_face = {}
            for box in (np.array(head.box) for head in scene.heads):
                is_inside = ((box[:2] < centers) & (centers < box[2:])).all(axis=1)
                if is_inside.sum() == 1:
                    boxes_by_face[is_inside.argmax()] = box
            if len(boxes_by_face) > 1:
                groups[name] = [(image, box) for box in boxes_by_face.values()]
    return [groups[name] for name in sorted(groups)]


def simulate_shot(
    person: Person, backdrop: np.ndarray, severity: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the descriptor of `person` under random framing, lighting and background.

    `severity` runs from 0, for the same camera setup, to 1, for a very different one.
    """
    image, box = person
    y, x = (np.mgrid[:SHOT_SIZE_PX, :SHOT_SIZE_PX] - SHOT_SIZE_PX / 2) / HEAD_SIZE_PX
    # Box errors, a leaning body and a mirrored view, in head sizes from the head's center.
    scale = np.exp(rng.normal(0, 0.12 * severity))
    u = (
        rng.choice((-1, 1))
        * scale
        * (x + severity * (rng.normal(0, 0.08) + rng.normal(0, 0.2) * y))
    )
    v = scale * (y + severity * (rng.normal(0, 0.06) + rng.normal(0, 0.1) * x))
    grid = boxes.get_centers(box) + boxes.get_sizes(box) * np.dstack([u, v])
    shot = cv2.remap(image, grid.astype(np.float32), None, cv2.INTER_LINEAR)
    is_inside = ((grid >= 0) & (grid < image.shape[1::-1])).all(axis=2)
    is_person = (np.hypot(u / 0.42, v / 0.5) < 1) | ((v > 0.3) & (np.abs(u) < v - 0.1))
    shot = np.where(is_person[..., None], shot, cv2.resize(backdrop, shot.shape[:2])) / 255
    # Exposure, a color cast, side lighting and contrast.
    log_gain = rng.normal(0, 0.15) + rng.normal(0, 0.025, 3) + rng.normal(0, 0.3) * x[..., None]
    shot = (shot * np.exp(severity * log_gain)).clip(0, 1) ** np.exp(rng.normal(0, 0.08 * severity))
    shot = cv2.GaussianBlur(shot, (0, 0), rng.uniform(0.1, 0.7))
    is_inside &= y < rng.uniform(0.6, 3)  # a close-up cuts off the chest
    head_box = boxes.from_center(np.full(2, SHOT_SIZE_PX / 2), np.full(2, HEAD_SIZE_PX))
    pixels = (255 * shot * is_inside[..., None]).astype(np.uint8)
    return reid.compute_person_descriptor(pixels, head_box)


def build_pairs(groups: list[list[Person]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the log distances of same-person pairs and of different-person pairs."""
    rng, same, different = np.random.default_rng(0), list[np.ndarray](), list[np.ndarray]()
    for group in groups * 2:
        severity, backdrops = rng.uniform(0.2, 1), rng.integers(len(groups), size=2)
        shots = [
            [simulate_shot(person, groups[i][0][0], severity, rng) for i in backdrops]
            for person in group
        ]
        same += [reid.compute_log_distances(*pair) for pair in shots]
        for shots_a, shots_b in combinations(shots, 2):
            different += map(reid.compute_log_distances, shots_a, shots_b, strict=True)
    return np.array(same, float), np.array(different, float)


def fit_constants(same: np.ndarray, different: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the neutral distances, the nonnegative weights and the threshold."""
    neutral = ((np.nanmean(same, axis=0) + np.nanmean(different, axis=0)) / 2).round(2)
    positives, negatives = np.nan_to_num(neutral - same), np.nan_to_num(neutral - different)

    def compute_loss(weights: np.ndarray) -> float:
        losses = np.logaddexp(0, -positives @ weights), np.logaddexp(0, negatives @ weights)
        return float(losses[0].mean() + losses[1].mean() + 0.001 * weights @ weights)

    weights = minimize(
        compute_loss, np.ones(neutral.size), bounds=[(0, None)] * neutral.size
    ).x.round(2)
    threshold = np.quantile(negatives @ weights, 1 - FALSE_MATCH_RATE)
    return neutral, weights, round(float(threshold), 2)


def main() -> None:
    groups = load_groups(*map(Path, sys.argv[1:]))
    training, validation = build_pairs(groups[::2]), build_pairs(groups[1::2])
    print(f"{len(groups)} photos, {sum(map(len, groups))} people; half are for validation")
    fitted = fit_constants(*training)
    print(
        f"NEUTRAL_DISTANCES = {fitted[0].tolist()}\nWEIGHTS = {fitted[1].tolist()}\n"
        f"MATCH_THRESHOLD = {fitted[2]:.2f}"
    )
    current = reid.NEUTRAL_DISTANCES, reid.WEIGHTS, reid.MATCH_THRESHOLD
    for title, (neutral, weights, threshold) in {"fitted": fitted, "current": current}.items():
        same, different = (np.nansum(weights * (neutral - d), axis=1) for d in validation)
        recall, false_rate = (same >= threshold).mean(), (different >= threshold).mean()
        print(f"{title}: recall {recall:.1%}, false match rate {false_rate:.1%}")


if __name__ == "__main__":
    main()
