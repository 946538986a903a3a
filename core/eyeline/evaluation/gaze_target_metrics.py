"""AUC, L2 and average precision of a gaze target model, as defined by VATnet's authors."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.stats import rankdata

from eyeline.analysis.analyzer import AnalysisRequest, Analyzer
from eyeline.analysis.attention import heatmaps
from eyeline.datasets.gaze_target import GazeTargetTrack
from eyeline.errors import EyelineError
from eyeline.evaluation.metrics import compute_average_precision
from eyeline.geometry import boxes
from eyeline.geometry.camera import compute_norm
from eyeline.media.discovery import read_image
from eyeline.media.frame_sequence import ImageSequenceSource
from eyeline.models.model_bundle import ModelBundle
from eyeline.utils.json_records import map_stored_keys
from eyeline.utils.progress import ProgressReporter

HEATMAP_SIZE, HEATMAP_SIGMA = 64, 3
FRAME_SCORE_DTYPE = np.dtype(
    [(name, float) for name in ("auc", "l2", "min_l2", "inside_probability", "inside")]
)


@dataclass(frozen=True)
class GazeTargetScore:
    """AUC and distances count only in-frame targets. Distances use normalized coordinates."""

    STORED_KEYS = map_stored_keys("heads", "inside", "auc", "l2", "min_l2", "average_precision")

    heads: int
    inside: int  # heads with an in-frame target
    auc: float | None
    l2: float | None  # to the annotators' mean
    min_l2: float | None  # to the nearest annotator
    average_precision: float | None  # in-frame targets are the positive class

    @classmethod
    def from_frame_scores(cls, frame_scores: np.ndarray) -> GazeTargetScore:
        inside = frame_scores["inside"] > 0
        auc, l2, min_l2 = (
            float(frame_scores[name][inside].mean()) if inside.any() else None
            for name in ("auc", "l2", "min_l2")
        )
        has_probabilities = np.isfinite(frame_scores["inside_probability"]).all()
        precision = (
            compute_average_precision(frame_scores["inside_probability"], inside)
            if has_probabilities
            else None
        )
        return cls(len(frame_scores), int(inside.sum()), auc, l2, min_l2, precision)


def compute_auc(heatmap: np.ndarray, target_mask: np.ndarray) -> float:
    """Return the ROC AUC of `heatmap` as a classifier of the cells of `target_mask`."""
    positive_count = int(target_mask.sum())
    u_statistic = (
        rankdata(heatmap)[target_mask.ravel()].sum() - positive_count * (positive_count + 1) / 2
    )
    return float(u_statistic / positive_count / (target_mask.size - positive_count))


def create_target_mask(target: np.ndarray) -> np.ndarray:
    """Return a (64, 64) mask of the 19x19 cells around the normalized `target` (2,)."""
    cell = target.clip(0, 1) * HEATMAP_SIZE
    (left, top), (right, bottom) = np.array(
        [cell - 3 * HEATMAP_SIGMA, cell + 3 * HEATMAP_SIGMA + 1]
    ).astype(int)
    mask = np.zeros((HEATMAP_SIZE, HEATMAP_SIZE), bool)
    mask[max(top, 0) : bottom, max(left, 0) : right] = True
    return mask


def score_frame(
    heatmap: np.ndarray,
    inside_probability: float,
    targets: np.ndarray,
    size: tuple[int, ...] | None,
) -> tuple[float, ...]:
    """Return a FRAME_SCORE_DTYPE row for the normalized `targets` (annotators, 2).

    If `size` (width, height) is given, AUC follows GazeFollow: it is computed over the image's
    pixels, with one positive pixel per annotator.
    """
    targets = targets[np.isfinite(targets).all(axis=1)]
    if not len(targets):
        return np.nan, np.nan, np.nan, inside_probability, False
    peak = np.array(np.unravel_index(heatmap.argmax(), heatmap.shape))[::-1] / HEATMAP_SIZE
    target_mask = create_target_mask(targets[0])
    if size:
        heatmap, target_mask = cv2.resize(heatmap, size), np.zeros(size[::-1], bool)
        x, y = (targets * size).astype(int).clip(0, np.subtract(size, 1)).T
        target_mask[y, x] = True
    distances = compute_norm(peak - targets.mean(axis=0)), compute_norm(peak - targets).min()
    return compute_auc(heatmap, target_mask), *map(float, distances), inside_probability, True


def evaluate_gaze_targets(
    models: ModelBundle, tracks: list[GazeTargetTrack], reporter: ProgressReporter, phase: str
) -> np.ndarray:
    """Return one FRAME_SCORE_DTYPE row for each frame of each of `tracks`."""
    frame_scores, total = [], sum(len(track.image_paths) for track in tracks)
    for track in tracks:
        predictions = (
            _predict_with_external_model(models, track)
            if models.gaze_target_predictor
            else _predict_with_embedded_model(models, track)
        )
        for frame_index, (image, heatmap, inside_probability) in enumerate(predictions):
            size = image.shape[1::-1] if track.is_single_image else None
            frame_scores.append(
                score_frame(
                    heatmap,
                    inside_probability,
                    track.get_normalized_targets(frame_index, image),
                    size,
                )
            )
            reporter.update(phase, len(frame_scores), total)
    return np.array(frame_scores, FRAME_SCORE_DTYPE)


# Yields (image, heatmap, in-frame probability).
type HeatmapIterator = Iterator[tuple[np.ndarray, np.ndarray, float]]


def _predict_with_external_model(models: ModelBundle, track: GazeTargetTrack) -> HeatmapIterator:
    assert models.gaze_target_predictor
    track_key = object()
    for frame_index, image in enumerate(map(read_image, track.image_paths)):
        predicted_heatmaps, inside_probabilities = models.gaze_target_predictor.predict(
            image,
            {track_key: track.boxes[frame_index]},
            {track_key: track.get_padded_box(frame_index)},
        )
        yield image, predicted_heatmaps[0], inside_probabilities[0]


def _predict_with_embedded_model(models: ModelBundle, track: GazeTargetTrack) -> HeatmapIterator:
    """Run the full analyzer, because the other detected heads are the likeliest targets."""
    source = ImageSequenceSource(track.image_paths)
    prompt_boxes = boxes.clip_to_image(track.boxes, source.width - 4, source.height - 4)
    prompt_boxes[:, 2:] = np.maximum(prompt_boxes[:, 2:], prompt_boxes[:, :2] + 4)
    request = AnalysisRequest(
        0,
        len(source),
        box_prompts={index: [box] for index, box in enumerate(prompt_boxes.tolist())},
    )
    for frame, scene in Analyzer(models).analyze(source, "", request):
        head_boxes = np.array([head.box for head in scene.heads])
        index = boxes.compute_iou(prompt_boxes[frame.index, None], head_boxes).argmax()
        heatmap = cv2.resize(heatmaps(scene, frame.image)[index], (HEATMAP_SIZE, HEATMAP_SIZE))
        yield frame.image, heatmap, scene.heads[index].target_inside
    if source.decode_warning:
        raise EyelineError(source.path, source.decode_warning)
