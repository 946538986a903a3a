"""Expected values come from trigonometry that is independent of the loss implementations."""

from math import cos, log, radians, sin, sqrt, tan

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from eyeline.geometry.camera import (
    compute_angle,
    from_eye_frame,
    normalize_vectors,
    to_eye_frame,
    to_yaw_pitch,
)
from eyeline.training import losses


def create_tensor(*values):
    return torch.tensor(values, dtype=torch.float64)


def create_gaze(yaw, pitch=0):
    yaw, pitch = radians(yaw), radians(pitch)
    return cos(pitch) * sin(yaw), sin(pitch), -cos(pitch) * cos(yaw)


def create_direction(degrees):
    """Return the unit vector at `degrees` from +x towards +z."""
    return cos(radians(degrees)), 0, sin(radians(degrees))


def compute_tangent_gradient(loss, gazes):
    """Return the gradient's component tangent to the unit sphere."""
    gazes = gazes.clone().requires_grad_()
    loss(normalize_vectors(gazes)).sum().backward()
    return gazes.grad


EYE_POSITIONS = create_tensor((-1, 0, 4), (1, 0, 4))
MUTUAL_GAZES = create_tensor((1, 0, 0), (-1, 0, 0))


@pytest.mark.parametrize(
    ("gaze", "target", "degrees"),
    [((10, 5), (40, -15), 50), ((170, 0), (-170, 0), 20), ((33, 8), (33, 8), 0)],
)
def test_aleatoric_loss_matches_reference_values(gaze, target, degrees):
    actual = losses.compute_aleatoric_loss(
        create_tensor(*create_gaze(*gaze)), create_tensor(0.2), create_tensor(*create_gaze(*target))
    )
    assert actual.item() == pytest.approx(2 * log(0.2) + radians(degrees) / 0.2)


def test_aleatoric_loss_is_minimal_at_mean_residual():
    scales = torch.linspace(0.05, 1, 96, dtype=torch.float64)
    target = create_tensor(*create_gaze(np.degrees(0.5), np.degrees(0.1)))
    assert scales[
        losses.compute_aleatoric_loss(create_tensor(0, 0, -1), scales, target).argmin()
    ] == pytest.approx(0.3)


def test_pinball_loss_matches_reference_values():
    # Yaw residual 0.5: 0.1 * 0.7 (lower quantile) + 0.9 * 0.3 (upper). Pitch: 0.1 * 0.2 twice.
    for side in (1, -1):
        target = create_tensor(*create_gaze(side * np.degrees(0.5)))
        actual = losses.compute_pinball_loss(create_tensor(0, 0, -1), create_tensor(0.2), target)
        assert actual.item() == pytest.approx((0.07 + 0.27 + 0.04) / 2)
    wraparound_loss = losses.compute_pinball_loss(
        create_tensor(*create_gaze(179)), create_tensor(0.2), create_tensor(*create_gaze(-179))
    )
    assert wraparound_loss.item() == pytest.approx(0.04)


@pytest.mark.parametrize("loss", [losses.compute_aleatoric_loss, losses.compute_pinball_loss])
def test_vertical_gaze_has_finite_gradient(loss):
    actual = compute_tangent_gradient(
        lambda gaze: loss(gaze, create_tensor(0.2), create_tensor(*create_gaze(20))),
        create_tensor(0, 1, 0),
    )
    assert actual.isfinite().all()


def test_symmetry_loss_matches_reference_values():
    scales = create_tensor(0.1, 0.2)
    actual = losses.compute_symmetry_loss(
        create_tensor(create_gaze(30, 10), create_gaze(-20, 4)),
        scales,
        losses.compute_aleatoric_loss,
    )
    assert actual.item() == pytest.approx(log(0.1) + log(0.2) + radians(16) * (10 + 5) / 2)
    for pair in ((create_gaze(30, 10), create_gaze(-30, 10)), (create_gaze(180), create_gaze(180))):
        actual = losses.compute_symmetry_loss(
            create_tensor(*pair), scales, losses.compute_aleatoric_loss
        )
        assert actual.item() == pytest.approx(log(0.1) + log(0.2))


def test_symmetry_loss_detaches_target():
    gazes = create_tensor(create_gaze(30), create_gaze(-20))
    actual = compute_tangent_gradient(
        lambda g: losses.compute_symmetry_loss(
            g, create_tensor(0.1, 1000), losses.compute_aleatoric_loss
        ),
        gazes,
    )
    assert actual.norm(dim=1).tolist() == pytest.approx([1 / 0.1 / 2, 1 / 1000 / 2])


@pytest.mark.parametrize(
    ("variant", "scales", "expected"),
    [
        ("weighted", (1, 1), 2 - sqrt(2)),
        ("weighted", (3, 4), (1 - 0.8) + (1 - 0.6)),  # the target is (4, 0, 3) / 5
        ("confident", (3, 4), 1),
        ("naive", (3, 4), 1),
    ],
)
def test_pseudo_label_loss_matches_reference_for_orthogonal_gazes(variant, scales, expected):
    gazes = create_tensor((1, 0, 0), (0, 0, -1))
    assert losses.compute_pseudo_label_loss(
        gazes, create_tensor(*scales), variant
    ).item() == pytest.approx(expected)
    assert losses.compute_pseudo_label_loss(
        MUTUAL_GAZES, create_tensor(*scales), variant
    ).item() == pytest.approx(0)


@pytest.mark.parametrize(
    ("variant", "gradient_norms"),
    [("weighted", [0.6, 0.8]), ("confident", [0, 1]), ("naive", [1, 1])],
)
def test_pseudo_label_gradient_is_larger_for_uncertain_gaze(variant, gradient_norms):
    gazes = create_tensor((1, 0, 0), (0, 0, -1))
    actual = compute_tangent_gradient(
        lambda g: losses.compute_pseudo_label_loss(g, create_tensor(3, 4), variant), gazes
    )
    assert actual.norm(dim=1).tolist() == pytest.approx(gradient_norms)


def test_pseudo_label_loss_is_finite_for_parallel_gazes():
    gazes = create_tensor((1, 0, 0), (1, 0, 0))
    assert losses.compute_pseudo_label_loss(
        gazes, create_tensor(1, 1), "weighted"
    ).item() == pytest.approx(2)
    assert (
        compute_tangent_gradient(
            lambda g: losses.compute_pseudo_label_loss(g, create_tensor(1, 1), "weighted"), gazes
        )
        .isfinite()
        .all()
    )


def test_2d_loss_matches_reference_values():
    gazes = create_tensor((cos(radians(30)), sin(radians(30)), 0), (-1, 0, 0))
    assert losses.compute_2d_loss(gazes, EYE_POSITIONS).item() == pytest.approx(
        (1 - cos(radians(30))) / 2
    )
    scaled_eyes = EYE_POSITIONS * create_tensor((1,), (3,))
    assert losses.compute_2d_loss(gazes, scaled_eyes) == pytest.approx(
        losses.compute_2d_loss(gazes, EYE_POSITIONS)
    )
    # A ray along +z projects towards the image center.
    assert losses.compute_2d_loss(
        create_tensor((0, 0, 1), (0, 0, 1)), EYE_POSITIONS
    ).item() == pytest.approx(0)
    assert losses.compute_2d_loss(-MUTUAL_GAZES, EYE_POSITIONS).item() == pytest.approx(2)


def test_2d_loss_handles_degenerate_projection():
    toward_camera = torch.stack([-normalize_vectors(EYE_POSITIONS[0]), MUTUAL_GAZES[1]])
    assert losses.compute_2d_loss(toward_camera, EYE_POSITIONS).item() == pytest.approx(0.5)
    descent_direction = -compute_tangent_gradient(
        lambda g: losses.compute_2d_loss(g, EYE_POSITIONS), toward_camera
    )[0]
    assert 0 < descent_direction[0] < 10
    coincident_eyes = create_tensor((0.5, 0, 2), (1, 0, 4))
    assert losses.compute_2d_loss(MUTUAL_GAZES, coincident_eyes).item() == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("scale", [1, 1000])
def test_3d_loss_is_scale_invariant(scale):
    gazes = create_tensor(create_direction(25), (-1, 0, 0))
    assert losses.compute_3d_loss(
        gazes, EYE_POSITIONS * scale, MUTUAL_GAZES
    ).item() == pytest.approx(tan(radians(25)) / 2)


def test_3d_loss_uses_partner_face_plane():
    # In the triangle of the two eyes and the intersection, the angles are 20, 120 and 40 degrees.
    headings = create_tensor((1, 0, 0), create_direction(150))
    gazes = create_tensor(create_direction(20), (-1, 0, 0))
    expected = sin(radians(20)) / sin(radians(40)) / 2
    assert losses.compute_3d_loss(gazes, EYE_POSITIONS, headings).item() == pytest.approx(expected)
    assert losses.compute_3d_loss(gazes, EYE_POSITIONS, -headings).item() == pytest.approx(expected)


@pytest.mark.parametrize("heading", [180, 130, 90, 0])
def test_3d_loss_is_bounded_and_monotonic(heading):
    headings = create_tensor((1, 0, 0), create_direction(heading))
    gazes = torch.stack(
        [create_tensor(create_direction(degrees), (-1, 0, 0)) for degrees in range(181)]
    )
    values = losses.compute_3d_loss(gazes, EYE_POSITIONS, headings)
    assert values[0] == pytest.approx(0, abs=1e-9)
    assert (values.diff() > 0).all()
    assert values[-1] == pytest.approx((1 + (cos(radians(50)) if heading == 130 else 1) / 0.3) / 2)


def test_3d_cosine_loss_matches_reference_value():
    gazes = create_tensor(create_direction(60), (1, 0, 0))
    assert losses.compute_3d_cosine_loss(gazes, EYE_POSITIONS).item() == pytest.approx(
        (0.5 + 2) / 2
    )


def compute_all_losses(gazes, eyes, headings):
    pseudo = losses.compute_pseudo_label_loss(gazes, create_tensor(0.1, 0.3), "weighted")
    spatial = (
        losses.compute_3d_loss(gazes, eyes, headings),
        losses.compute_3d_cosine_loss(gazes, eyes),
    )
    return torch.stack([pseudo, losses.compute_2d_loss(gazes, eyes), *spatial])


def test_coincident_eyes_have_finite_gradients():
    eyes = create_tensor((0, 0, 3), (0, 0, 3))
    assert (
        compute_tangent_gradient(
            lambda gazes: compute_all_losses(gazes, eyes, MUTUAL_GAZES), MUTUAL_GAZES
        )
        .isfinite()
        .all()
    )


@given(st.integers(0, 10**6))
def test_losses_are_zero_for_ground_truth_gazes(seed):
    rng = np.random.default_rng(seed)
    eyes = torch.tensor(rng.uniform([(-2, -1, 2), (0.5, -1, 2)], [(-0.5, 1, 5), (2, 1, 5)]))
    eye_frame_gazes = to_eye_frame(normalize_vectors(eyes.flip(0) - eyes), eyes)
    headings = normalize_vectors(torch.tensor(rng.normal(size=(2, 3))))
    assert (
        compute_all_losses(from_eye_frame(eye_frame_gazes, eyes), eyes, headings).abs().max() < 1e-6
    )
    # Each head has an eye frame of its own, in which the two gazes are not opposite.
    assert compute_angle(eye_frame_gazes[0], -eye_frame_gazes[1]) > 0.1
    assert to_yaw_pitch(eye_frame_gazes).numpy() == pytest.approx(
        to_yaw_pitch(eye_frame_gazes.numpy())
    )
