"""Multi-view geometry, and the LAEO vote of Kothari et al. (supplement D.1)."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, compute_angle, normalize_vectors
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.geometry.head_pose import HeadPose

NOSE, LEFT_EYE, LEFT_EAR, RIGHT_EYE, RIGHT_EAR = FACE_JOINTS = [1, 15, 16, 17, 18]
MAX_VOTE_ANGLE_RAD, MIN_VOTE_COUNT = np.radians(20), 4
OCCLUSION_IOU = 0.01  # between a face box and another person's body box
MAX_VIEW_TANGENT = 1.0  # further off axis, the distortion polynomial is not monotonic


@dataclass(frozen=True, eq=False)
class CalibratedCamera:
    name: str
    camera: Camera  # without the principal point's offset and the distortion
    matrix: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray  # from the world frame to the camera frame
    translation: np.ndarray  # metres

    def transform_pose(self, world_pose: HeadPose) -> HeadPose:
        return HeadPose(
            self.rotation @ world_pose.rotation, self.rotation @ world_pose.eye + self.translation
        )

    def project_points(self, world_points: np.ndarray) -> np.ndarray:
        """Return (n, 2) pixels; NaN for points behind the camera or beyond MAX_VIEW_TANGENT."""
        points, zero = world_points @ self.rotation.T + self.translation, np.zeros(3)
        pixels = cv2.projectPoints(points, zero, zero, self.matrix, self.distortion)[0][:, 0]
        is_visible = np.hypot(points[:, 0], points[:, 1]) < MAX_VIEW_TANGENT * points[:, 2]
        return np.where(is_visible[:, None], pixels + 0.5, np.nan)

    def project_box(self, world_points: np.ndarray) -> np.ndarray:
        pixels = self.project_points(world_points)
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        return np.r_[pixels.min(axis=0), pixels.max(axis=0)] if len(pixels) else np.zeros(4)


@dataclass(frozen=True, eq=False)
class Skeleton:
    id: int
    joints: np.ndarray  # (19, 3) metres, NaN where they are missing

    def estimate_head_pose(self) -> HeadPose | None:
        """Return the world-frame pose, or None without both eyes and two more face joints."""
        face_joints = self.joints[FACE_JOINTS]
        is_valid = np.isfinite(face_joints).all(axis=1)
        if is_valid.sum() < 4 or not is_valid[[1, 3]].all():
            return None
        names = "nose", "left_eye", "left_ear", "right_eye", "right_ear"
        observed, model = face_joints[is_valid], get_embedded_mesh().get_points(*names)[is_valid]
        rotation, *_ = Rotation.align_vectors(observed - observed.mean(0), model - model.mean(0))
        return HeadPose(rotation.as_matrix(), face_joints[[1, 3]].mean(axis=0))


def find_unoccluded_heads(
    rig_camera: CalibratedCamera, bodies: list[Skeleton]
) -> dict[int, np.ndarray]:
    """Return, by skeleton id, the boxes of heads that are inside the image and unoccluded."""
    body_boxes, head_boxes = np.array([rig_camera.project_box(body.joints) for body in bodies]), {}
    for index, body in enumerate(bodies):
        if head := body.estimate_head_pose():
            box = rig_camera.project_box(head.transform_points(get_embedded_mesh().vertices[::7]))
            visible_area = boxes.get_areas(
                boxes.clip_to_image(box, rig_camera.camera.width, rig_camera.camera.height)
            )
            occlusion_ious = boxes.compute_iou(
                rig_camera.project_box(body.joints[FACE_JOINTS])[None],
                np.delete(body_boxes, index, axis=0),
            )
            if visible_area > 0.9 * boxes.get_areas(box) and (occlusion_ious < OCCLUSION_IOU).all():
                head_boxes[body.id] = box
    return head_boxes


def is_facing_camera(rig_camera: CalibratedCamera, head: HeadPose) -> bool:
    """Whether the face is within 90 degrees of the camera's axis."""
    return bool(rig_camera.transform_pose(head).rotation[2, 2] > 0)


def count_votes(line: np.ndarray, gazes_a: np.ndarray, gazes_b: np.ndarray) -> int:
    """Count pairs from (n, 3) `gazes_a` and (m, 3) `gazes_b` that oppose along `line`.

    A pair may combine two cameras, as two people who face each other rarely face the same camera.
    Each gaze is counted at most once.
    """
    is_aligned = [compute_angle(gazes, line) < MAX_VOTE_ANGLE_RAD for gazes in (gazes_a, -gazes_b)]
    is_consistent = (compute_angle(gazes_a[:, None], -gazes_b) < MAX_VOTE_ANGLE_RAD) & np.outer(
        *is_aligned
    )
    return int(is_consistent[linear_sum_assignment(is_consistent, maximize=True)].sum())


def find_mutual_pair(eyes: dict[int, np.ndarray], gazes: dict[int, np.ndarray]) -> tuple[int, ...]:
    """Return the ids of the only LAEO pair, or () for none or several. Inputs are world-frame."""
    pairs = [
        (a, b)
        for a, b in combinations(sorted(gazes), 2)
        if (count := count_votes(normalize_vectors(eyes[b] - eyes[a]), gazes[a], gazes[b]))
        >= MIN_VOTE_COUNT
        # With 15 cameras, noise alone gives a nearly aligned pair four votes.
        and 2 * count > min(len(gazes[a]), len(gazes[b]))
    ]
    return pairs[0] if len(pairs) == 1 else ()
