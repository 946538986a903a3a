"""Readers of DensePose IUV images, `apply_net` dumps and the SMPL UV chart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.io import loadmat

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.geometry.densepose_fit import LEFT_HEAD_PART, RIGHT_HEAD_PART, UvChart
from eyeline.geometry.head_mesh import HeadMesh
from eyeline.media.discovery import check_readable, read_image

IUV_NAME_PATTERN = re.compile(r"(.+)_IUV\.png", re.IGNORECASE)
DUMP_SUFFIXES = (".pkl", ".pt", ".pth")


@dataclass(frozen=True)
class DensePoseHead:
    pixels: np.ndarray  # (n, 2) x and y
    parts: np.ndarray  # (n,) body part indices
    uv: np.ndarray  # (n, 2) in [0, 1]


@dataclass(frozen=True)
class DensePoseImage:
    name: str  # path or file name of the input image
    heads: list[DensePoseHead]
    size: tuple[int, int] | None = None  # width and height of the input image, if known


def read_densepose_file(path: Path) -> Iterator[DensePoseImage]:
    if path.suffix.lower() == ".png":
        yield _read_iuv_image(path)
        return
    from eyeline.models.safe_pickle import read_pickle

    entries = read_pickle(path)
    try:
        for entry in entries:
            results = entry.get("pred_densepose", [])
            detections = zip(entry["pred_boxes_XYXY"] if results else [], results, strict=True)
            yield DensePoseImage(
                str(entry["file_name"]),
                [_extract_detection_head(*detection) for detection in detections],
            )
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = "not an apply_net dump of a chart model; CSE models give no head parts"
        raise EyelineError(path, cause) from error


def _extract_detection_head(box: Any, result: Any) -> DensePoseHead:
    parts, uv = np.asarray(result.labels), np.asarray(result.uv).transpose(1, 2, 0)
    return _extract_head(parts, uv, parts >= RIGHT_HEAD_PART, np.asarray(box)[:2].astype(int))


def _extract_head(
    parts: np.ndarray, uv: np.ndarray, mask: np.ndarray, offset: Any = 0
) -> DensePoseHead:
    mask = mask & (parts <= LEFT_HEAD_PART) & np.isfinite(uv).all(axis=2)
    return DensePoseHead(
        np.argwhere(mask)[:, ::-1] + 0.5 + offset, parts[mask], uv[mask].clip(0, 1)
    )


def _read_iuv_image(path: Path) -> DensePoseImage:
    """Read a PNG with the part index in blue, u in green and v in red."""
    image, name_match = read_image(path), IUV_NAME_PATTERN.fullmatch(path.name)
    parts, stem = image[..., 2], name_match[1] if name_match else path.stem
    if parts.max() > LEFT_HEAD_PART:
        raise EyelineError(
            path, "not an IUV image: expected part indices 0 to 24 in the blue channel"
        )
    instance_paths = (
        path.with_name(f"{stem}_{suffix}") for suffix in ("INDS.png", "inds.png", "INDS.PNG")
    )
    if instance_path := next(filter(Path.is_file, instance_paths), None):
        instance_map = read_image(instance_path)[..., 0]
        if instance_map.shape != parts.shape:
            raise EyelineError(instance_path, f"image size differs from that of {path.name}")
    else:
        instance_map = cv2.connectedComponents((parts >= RIGHT_HEAD_PART).astype(np.uint8))[1]
    uv, head_mask = image[..., 1::-1] / np.float32(255), parts >= RIGHT_HEAD_PART
    heads = [
        _extract_head(parts, uv, head_mask & (instance_map == instance_id))
        for instance_id in np.unique(instance_map[head_mask])
    ]
    return DensePoseImage(f"{stem}.png", heads, (parts.shape[1], parts.shape[0]))


def read_uv_chart(path: Path, mesh: HeadMesh) -> UvChart:
    """Read UV_Processed.mat, whose indices are 1-based."""
    if mesh.smpl is None:
        raise EyelineError(path, "refers to SMPL's vertices; adopt an SMPL file first")
    check_readable(path)
    with wrap_os_errors(path), path.open("rb") as file:
        try:
            table = loadmat(file, squeeze_me=True)
            uv = np.c_[table["All_U_norm"], table["All_V_norm"]]
            points = mesh.smpl[table["All_vertices"].astype(int) - 1]
            faces, parts = table["All_Faces"].astype(int) - 1, table["All_FaceIndices"]
            vertex_indices = {
                part: np.unique(faces[parts == part]) for part in (RIGHT_HEAD_PART, LEFT_HEAD_PART)
            }
            return UvChart(
                {part: (uv[rows], points[rows]) for part, rows in vertex_indices.items()}
            )
        except Exception as error:  # SciPy's reader raises many exception types
            raise EyelineError(path, "not DensePose's UV_Processed.mat") from error
