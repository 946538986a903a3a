import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from eyeline.geometry import boxes, laeo
from eyeline.geometry.camera import (
    Camera,
    compute_angle,
    compute_eye_frame,
    from_eye_frame,
    normalize_vectors,
    sample_cone,
    to_eye_frame,
)
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.geometry.head_pose import HeadPose, suggest_depth
from eyeline.geometry.multiview import FACE_JOINTS, LEFT_EAR, NOSE, Skeleton
from eyeline.geometry.pnp import solve_head_poses

CAMERA = Camera.from_image_size(1280, 720)
RANDOM_GENERATORS = st.integers(0, 10**6).map(np.random.default_rng)


def sample_eye_positions(rng, count):
    return CAMERA.unproject(rng.uniform(0, (1280, 720), (count, 2)), rng.uniform(0.6, 9, count))


@given(RANDOM_GENERATORS)
def test_eye_frame_and_projection_round_trip(rng):
    eyes = sample_eye_positions(rng, 4)
    assert to_eye_frame(-normalize_vectors(eyes), eyes) == pytest.approx(
        np.tile((0, 0, -1), (4, 1))
    )
    gazes = normalize_vectors(rng.normal(size=(4, 3)))
    assert from_eye_frame(to_eye_frame(gazes, eyes), eyes) == pytest.approx(gazes)
    assert CAMERA.unproject(CAMERA.project(eyes), eyes[:, 2]) == pytest.approx(eyes)


def test_eye_frame_has_x_left_and_y_up():
    assert compute_eye_frame(np.array([0, 0, 2.0])) == pytest.approx(np.diag([-1, -1, 1]))


def test_tensor_geometry_matches_numpy_and_is_differentiable():
    eyes = sample_eye_positions(np.random.default_rng(0), 3)
    tensor = torch.tensor(eyes, requires_grad=True)
    for function in (
        compute_eye_frame,
        CAMERA.project,
        lambda p: compute_angle(normalize_vectors(p), normalize_vectors(p + 1)),
    ):
        assert function(tensor).detach().numpy() == pytest.approx(function(eyes))
        assert torch.autograd.gradcheck(function, tensor)


@given(RANDOM_GENERATORS)
def test_cone_samples_have_requested_angle(rng):
    axis = rng.choice([normalize_vectors(rng.normal(size=3)), np.array([0.0, 1, 0])])
    lateral_angles = rng.uniform(-1, 1, (9, 2))
    assert compute_angle(sample_cone(axis, lateral_angles), axis) == pytest.approx(
        np.hypot(*lateral_angles.T), abs=1e-4
    )


@given(RANDOM_GENERATORS)
def test_pose_solver_tolerates_outliers_and_initial_error(rng):
    model_points, eyes, true_rotations = (
        get_embedded_mesh().points,
        sample_eye_positions(rng, 5),
        Rotation.random(5, rng=rng),
    )
    pixels = CAMERA.project(model_points @ true_rotations.as_matrix().mT + eyes[:, None])
    size = (CAMERA.focal * 0.2 / eyes[:, 2])[:, None]
    pixels[:, rng.choice(len(model_points), 3)] += rng.normal(0, 0.4, (5, 3, 2)) * size[..., None]
    initial_rotations = (
        Rotation.from_rotvec(normalize_vectors(rng.normal(size=(5, 3))) * 0.2) * true_rotations
    )
    errors = np.broadcast_to(0.025 * size, pixels.shape[:2])
    rotations, fitted_eyes = solve_head_poses(
        model_points, pixels, errors, initial_rotations.as_matrix(), 0.15, CAMERA
    )
    assert (
        np.degrees((Rotation.from_matrix(rotations) * true_rotations.inv()).magnitude()).max() < 2.5
    )
    assert fitted_eyes[:, 2] == pytest.approx(eyes[:, 2], rel=0.03)


def test_embedded_mesh_has_adult_dimensions():
    points_by_name = dict(zip(get_embedded_mesh().names, get_embedded_mesh().points, strict=True))
    assert points_by_name["left_eye"] - points_by_name["right_eye"] == pytest.approx(
        (0.063, 0, 0), abs=0.004
    )
    assert points_by_name["nose"][2] < -0.02 < 0.07 < points_by_name["left_ear"][2]
    assert np.ptp(get_embedded_mesh().vertices, axis=0) == pytest.approx(
        (0.17, 0.235, 0.22), abs=0.025
    )


def test_non_max_suppression_removes_nested_and_duplicate_boxes():
    detected_boxes = np.array([(0, 0, 10, 10), (1, 0, 11, 10), (2, 2, 5, 5), (8, 0, 18, 10)])
    assert boxes.non_max_suppression(detected_boxes, np.array([0.8, 0.9, 0.5, 0.6])) == [1, 3]


FACING_PAIR = [((-0.6, 0, 3), (1, 0, 0)), ((0.6, 0, 3), (-1, 0, 0))]


def compute_ratios(people, error=12):
    eyes, gazes = np.array(people, float).swapaxes(0, 1)
    return laeo.compute_likelihood_ratios(
        eyes, normalize_vectors(gazes), np.radians(np.full(len(eyes), error))
    )


def compute_probabilities(people, error=12, target_probability=None, **options):
    """By default the network's targets are simulated from the same gazes."""
    ratios = compute_ratios(people, error)
    targets = ratios.at_other / (4 + ratios.at_other.sum(axis=1, keepdims=True))
    if target_probability is not None:
        targets[:] = target_probability
    return laeo.compute_laeo_probabilities(ratios, targets, **options)


def compute_pair_probability(people, error=12, **options):
    return compute_probabilities(people, error, **options)[0, 1]


def test_laeo_probability_follows_targets_and_audited_calibration():
    low, default, high = (
        compute_pair_probability(FACING_PAIR, target_probability=p) for p in (0.01, 0.3, 0.9)
    )
    assert low < 0.05 < 0.5 < default < high
    slope, offset = laeo.CALIBRATION
    audited = compute_pair_probability(
        FACING_PAIR, target_probability=0.3, calibration=(slope, offset - 1)
    )
    assert audited / (1 - audited) == pytest.approx(default / (1 - default) / np.e)


def test_laeo_probability_requires_both_gazes():
    assert compute_pair_probability(FACING_PAIR) > 0.7
    assert compute_pair_probability([FACING_PAIR[0], ((0.6, 0, 3), (1, 0, 0))]) < 0.05
    assert compute_pair_probability([((-0.6, 0, 3), (1, 1, 0)), ((0.6, 0, 3), (-1, 1, 0))]) < 0.2


def test_laeo_probability_tolerates_depth_error_and_drops_with_uncertainty():
    assert compute_pair_probability([FACING_PAIR[0], ((0.69, 0, 3.45), (-1, 0, 0))]) > 0.6
    uncertain, certain = (compute_pair_probability(FACING_PAIR, error) for error in (70, 12))
    assert 1 - uncertain > 5 * (1 - certain)


def test_laeo_probability_drops_only_for_occluding_person():
    assert compute_pair_probability(
        [*FACING_PAIR, ((0, -0.1, 3), (0, 0, -1))]
    ) < 0.6 * compute_pair_probability(FACING_PAIR)
    assert compute_pair_probability([*FACING_PAIR, ((0, -0.1, 5), (0, 0, -1))]) == pytest.approx(
        compute_pair_probability(FACING_PAIR), abs=0.04
    )


@given(RANDOM_GENERATORS, st.integers(1, 6))
def test_laeo_probabilities_are_symmetric_exclusive_and_mirror_invariant(rng, count):
    eyes = sample_eye_positions(rng, count)
    people = np.stack([eyes, eyes[::-1] - eyes + rng.normal(0, 0.1, (count, 3))], axis=1)
    probabilities = compute_probabilities(people)
    assert probabilities == pytest.approx(probabilities.T)
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1).max() <= 1
    assert compute_probabilities(people * (-1, 1, 1)) == pytest.approx(probabilities)


@given(
    st.tuples(*[st.floats(-1.5, 1.5)] * 3),
    st.integers(0, 4),
    st.floats(-0.3, 0.3),
    st.floats(-0.3, 0.3),
)
def test_dragged_handle_projects_to_pointer(rotation_vector, handle, offset_x, offset_y):
    camera = Camera.from_image_size(1280, 720)
    pose = HeadPose(np.eye(3), np.array([0.4, -0.2, 2.0])).rotate_by(np.array(rotation_vector))
    target_pixel = camera.project(pose.get_handle_positions())[handle] + 130 * np.array(
        [offset_x, offset_y]
    )
    fitted_pose = pose.fit_to_handles({handle: target_pixel}, camera)
    assert camera.project(fitted_pose.get_handle_positions())[handle] == pytest.approx(
        target_pixel, abs=0.5
    )
    assert 1.2 < fitted_pose.eye[2] < 3.3


@given(st.tuples(*[st.floats(-3, 3)] * 3), st.floats(10, 120), st.floats(0.6, 1.2))
def test_depth_flip_and_camera_conversion_are_invertible(rotation_vector, degrees, size):
    camera = Camera.from_image_size(1280, 720)
    pose = HeadPose(np.eye(3), np.array([0.4, -0.2, 2.0])).rotate_by(np.array(rotation_vector))
    other_camera = camera.with_field_of_view(degrees)
    assert np.linalg.det(pose.flip_depth().rotation) == pytest.approx(1)
    for restored_pose in (
        pose.flip_depth().flip_depth(),
        pose.convert_camera(camera, other_camera, size).convert_camera(other_camera, camera, 1),
    ):
        assert np.allclose(restored_pose.get_handle_positions(), pose.get_handle_positions())


@given(st.floats(1.5, 3), st.floats(0.65, 1.5))
def test_depth_suggestion_recovers_true_depth(depth, error):
    eye, partner_eye = np.array([-0.5, 0, depth]), np.array([0.5, 0.1, 2.2])
    line = normalize_vectors(partner_eye - eye)
    assert suggest_depth(eye * error, line, partner_eye, -line) == pytest.approx(depth, rel=0.06)


@given(RANDOM_GENERATORS, st.sampled_from([None, NOSE, LEFT_EAR]))
def test_skeleton_head_pose_recovers_rotation(rng, missing_joint):
    rotation, joints = Rotation.random(rng=rng).as_matrix(), np.full((19, 3), np.nan)
    names = "nose", "left_eye", "left_ear", "right_eye", "right_ear"
    joints[FACE_JOINTS] = get_embedded_mesh().get_points(*names) @ rotation.T + rng.normal(size=3)
    if missing_joint:
        joints[missing_joint] = np.nan
    assert Skeleton(0, joints).estimate_head_pose().rotation == pytest.approx(rotation, abs=1e-6)
