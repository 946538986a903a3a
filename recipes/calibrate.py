"""Fit the analysis's thresholds and logistic regressions on the validation photos.

It runs the models in `resources/`, and prints the values for TrackerConfig and LaeoConfig.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from eyeline.analysis.analyzer import measure_frames
from eyeline.analysis.association import match_boxes
from eyeline.analysis.config import DEFAULT_TRACKER_CONFIG
from eyeline.analysis.gaze_targets import GazeTargetEstimator, MeasuredFrame
from eyeline.analysis.tracker import HeadTracker, compute_joint_features
from eyeline.geometry import boxes, laeo
from eyeline.geometry.camera import Camera
from eyeline.media.shot_detection import detect_shots
from eyeline.media.source import Frame
from eyeline.models.model_bundle import ModelBundle
from eyeline.structures.scene import get_gaze_rays
from recipes.sources import (
    MIN_LABELLED_SIZE,
    VALIDATION_MODULUS,
    list_background_ids,
    read_coco_image,
    read_image,
    read_people,
    read_photo_sizes,
    read_recipe_table,
)

HEAD_PHOTO_COUNT = 300  # photos of people, and a third as many without, for the head score
IMAGE_SIZE = 400  # the longer side at which COCO photos are analyzed

type Samples = dict[str, list[np.ndarray]]  # rows of features and a 0 or 1 label, by regression


def fit_logistic_regression(rows: np.ndarray) -> np.ndarray:
    """Return the weights that predict the last column of `rows` from the others."""
    features, signs = rows[:, :-1], 1 - 2 * rows[:, -1]
    start = np.zeros(features.shape[1])
    return np.asarray(minimize(lambda w: np.logaddexp(0, signs * (features @ w)).sum(), start).x)


def compute_f1(scores: np.ndarray, labels: np.ndarray, threshold: float) -> float:
    is_predicted = scores >= threshold
    return float(2 * labels[is_predicted].sum() / (is_predicted.sum() + labels.sum()))


def match_people(people: np.ndarray, size: np.ndarray, head_boxes: np.ndarray) -> dict[int, int]:
    """Map rows of a keypoint file to the nearest of `head_boxes` that contains their face."""
    matches = {}
    for person, keypoints in enumerate(people[:, 4:19].reshape(-1, 5, 3)):
        if (is_labelled := keypoints[:, 2] > 0).any():
            face = keypoints[is_labelled, :2].mean(axis=0) * size
            contains = ((head_boxes[:, :2] <= face) & (face <= head_boxes[:, 2:])).all(axis=1)
            distances = np.linalg.norm(boxes.get_centers(head_boxes) - face, axis=1)
            if contains.any():
                matches[person] = int(np.where(contains, distances, np.inf).argmin())
    return matches


def collect_head_samples(models: ModelBundle, source_directory: Path) -> Iterator[np.ndarray]:
    """Yield a row for each detection that is known to be a head or known not to be one."""
    config, sizes = DEFAULT_TRACKER_CONFIG, read_photo_sizes(source_directory)
    groups = (
        (sizes, HEAD_PHOTO_COUNT),
        (list_background_ids(source_directory), HEAD_PHOTO_COUNT // 3),
    )
    for image_ids, count in groups:
        for image_id in [each for each in image_ids if each % VALIDATION_MODULUS == 0][:count]:
            image = read_coco_image(source_directory, image_id, sizes.get(image_id), IMAGE_SIZE)
            people, size = read_people(source_directory, image_id), np.array(image.shape[1::-1])
            detected, scores = models.detect_heads(
                image, config.image_detection_pixels, config.min_detection_score
            )
            predictions = models.predict_heads([image] * len(detected), detected)
            matched = match_people(people, size, predictions["box"]).values()
            faceless = people[~people[:, 6:19:3].any(axis=1)]
            bodies = boxes.from_center(faceless[:, :2] * size, faceless[:, 2:4] * size)
            is_unknown = boxes.compute_intersections(detected, bodies).any(axis=1)
            is_unknown |= boxes.get_sizes(detected) < MIN_LABELLED_SIZE * IMAGE_SIZE * (
                len(people) > 0
            )
            for index, pair in enumerate(zip(scores, predictions["is_head"], strict=True)):
                if index in matched or not is_unknown[index]:
                    yield np.append(compute_joint_features(*pair), index in matched)


def measure_image(models: ModelBundle, image: np.ndarray) -> MeasuredFrame:
    chunk = list(detect_shots([Frame(0, 0, image)]))
    tracker = HeadTracker(
        models, DEFAULT_TRACKER_CONFIG, iter(range(1, 10**6)), is_single_image=True
    )
    observations = tracker.track_chunk(chunk, tracker.detect_heads(chunk))
    camera = Camera.from_image_size(*image.shape[1::-1])
    return next(measure_frames(chunk, observations, camera, "", models.head_mesh))


def compute_features(models: ModelBundle, measured: MeasuredFrame) -> dict[str, np.ndarray]:
    (probabilities,) = GazeTargetEstimator(models).predict_targets([measured])
    assert probabilities is not None
    ratios = laeo.compute_likelihood_ratios(*get_gaze_rays(measured.scene))
    return {
        "pair_weights": laeo.compute_pair_features(ratios, probabilities.people),
        "person_weights": laeo.compute_target_features(ratios.at_other, probabilities.people),
        "camera_weights": laeo.compute_target_features(ratios.at_camera, probabilities.camera),
    }


def get_head_boxes(measured: MeasuredFrame) -> np.ndarray:
    return np.reshape([head.box for head in measured.scene.heads], (-1, 4))


def collect_look_samples(models: ModelBundle, source_directory: Path, samples: Samples) -> None:
    """Add the labelled people of the validation photos that have several."""
    sizes, looks_by_photo = read_photo_sizes(source_directory), defaultdict[int, dict](dict)
    for row in read_recipe_table("gaze_targets.csv"):
        looks_by_photo[int(row["image_id"])][int(row["person"])] = row["other"] or row["target"]
    for image_id, looks in looks_by_photo.items():
        if image_id % VALIDATION_MODULUS or len(looks) < 2:
            continue
        image = read_coco_image(source_directory, image_id, sizes[image_id], IMAGE_SIZE)
        measured, people = measure_image(models, image), read_people(source_directory, image_id)
        heads = match_people(people, np.array(image.shape[1::-1]), get_head_boxes(measured))
        features = compute_features(models, measured) if heads else {}
        labelled = sorted(heads.keys() & looks.keys())
        labels: list[tuple[str, tuple[int, ...], bool]] = [
            ("camera_weights", (heads[a],), looks[a] == "camera") for a in labelled
        ]
        for a, b in permutations(labelled, 2):
            if (index := (heads[a], heads[b]))[0] != index[1]:
                labels.append(("person_weights", index, looks[a] == str(b)))
                if a < b:
                    labels.append(("pair_weights", index, (looks[a], looks[b]) == (str(b), str(a))))
        for name, indices, label in labels:
            samples[name].append(np.append(features[name][indices], label))


def collect_pair_samples(models: ModelBundle, source_directory: Path) -> Iterator[np.ndarray]:
    """Yield a row for each pair of `laeo_pairs.csv` whose heads are found."""
    for row in read_recipe_table("laeo_pairs.csv"):
        name, label, *corners = row.values()
        measured = measure_image(models, read_image(source_directory / "activities/train" / name))
        heads = match_boxes(np.array(corners, float).reshape(2, 4), get_head_boxes(measured), 0.7)
        if len(heads) == 2:
            yield np.append(compute_features(models, measured)["pair_weights"][*heads], int(label))


def report_regression(name: str, rows: np.ndarray) -> None:
    weights, labels = fit_logistic_regression(rows), rows[:, -1]
    scores = expit(rows[:, :-1] @ weights)
    best = max(np.arange(0.1, 0.9, 0.05), key=lambda each: compute_f1(scores, labels, each))
    print(
        f"{name} = {tuple(weights.round(2).tolist())}: {labels.sum():.0f} of {len(rows)} positive"
    )
    print(*(f"  F1 {compute_f1(scores, labels, each):.2f} at {each:.2f}" for each in (0.5, best)))
    for low, high in (0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1):
        selected = labels[(scores > low) & (scores <= high)]
        print(f"  probability {low} to {high}: {selected.sum():.0f} of {len(selected)} positive")


def calibrate_heads(source_directory: Path) -> None:
    report_regression(
        "joint_weights", np.array([*collect_head_samples(ModelBundle(), source_directory)])
    )


def calibrate_looks(source_directory: Path) -> None:
    """Run this after the result of `calibrate_heads` is in TrackerConfig."""
    models, samples = ModelBundle(), defaultdict[str, list[np.ndarray]](list)
    collect_look_samples(models, source_directory, samples)
    samples["pair_weights"] += collect_pair_samples(models, source_directory)
    for name, rows in samples.items():
        report_regression(name, np.array(rows))
    pair_rows = np.array(samples["pair_weights"])
    report_regression("geometry_weights", pair_rows[:, [*laeo.GEOMETRY_FEATURES, -1]])
    report_regression("CALIBRATION", np.delete(pair_rows, [1, 2], axis=1))
