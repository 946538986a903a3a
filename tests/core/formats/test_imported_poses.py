import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.project_labels import load_training_labels
from eyeline.errors import EyelineError
from eyeline.formats import densepose
from eyeline.formats.panoptic import SKELETON_DIRECTORY_NAME, find_sequences
from eyeline.geometry import densepose_fit
from eyeline.geometry.camera import Camera, compute_angle, normalize_vectors, sample_cone
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.geometry.head_pose import HeadPose
from eyeline.geometry.multiview import (
    FACE_JOINTS,
    Skeleton,
    count_votes,
    find_mutual_pair,
    find_unoccluded_heads,
)
from eyeline.jobs.analysis_driver import AnalysisDriver
from eyeline.jobs.exporting import ExportJob
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.models.registry import load_head_mesh
from eyeline.review.queue import ReviewQueue
from eyeline.storage.annotations import load_annotations
from eyeline.storage.imported_poses import load_imported_poses
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import HeadAssignment
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.review_queue import QueueFilter
from eyeline.utils.progress import WarningCollector
from support import checkpoints, exchange
from support.cli import read_csv_rows, run_cli
from support.verdicts import add_verdict

CAMERA = Camera.from_image_size(640, 360)
CHART = densepose_fit.UvChart.from_mesh(get_embedded_mesh())
TRUE_DEPTHS_M = 1.78, 2.09, 1.76
X_AXIS = np.array([1.0, 0, 0])


def render_iuv_image(pose):
    """Return an (h, w, 3) image of DensePose part index, u and v."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 200)] * 2), -1).reshape(-1, 2)
    parts = np.repeat([densepose_fit.RIGHT_HEAD_PART, densepose_fit.LEFT_HEAD_PART], len(grid))
    uv = np.vstack([grid, grid])
    points = pose.transform_points(CHART(parts, uv))
    depth_order = np.argsort(-points[:, 2])
    x, y = CAMERA.project(points[depth_order]).astype(int).T
    iuv_image = np.zeros((CAMERA.height, CAMERA.width, 3))
    iuv_image[y, x] = np.c_[parts, uv][depth_order]
    return iuv_image


def analyze_project(project, analyzer):
    list(
        PendingAnalysis(
            project, AnalysisDriver(analyzer), lambda _, error: pytest.fail(str(error))
        ).analyze_all()
    )


def run_import(format, project, *files, **options):
    return exchange.run_import(format, project.path, files, **options)


def test_pixel_sampling_is_uniform_in_radius():
    disc = np.argwhere(np.hypot(*np.mgrid[-200:201, -200:201]) < 200) - 200
    sampled_indices = densepose_fit.sample_pixels(disc)
    assert len(set(sampled_indices)) == 1000
    assert np.histogram(np.hypot(*disc[sampled_indices].T), 4, (0, 200))[0] == pytest.approx(
        [250] * 4, abs=45
    )


@pytest.mark.parametrize(("form", "yaw"), [("image", 20), ("torch", -80), ("pickle", 170)])
def test_densepose_import_overrides_predicted_pose(
    form, yaw, project, analyzer, demo_images, tmp_path
):
    expected_pose = HeadPose(
        Rotation.from_euler("y", yaw, degrees=True).as_matrix(), np.array([-0.55, -0.1, 1.9])
    )
    iuv_image = render_iuv_image(expected_pose)
    file = tmp_path / ("a_IUV.png" if form == "image" else "dump.pkl")
    Image.fromarray(demo_images[60]).save(tmp_path / "a.jpg")
    if form == "image":
        Image.fromarray(np.rint(iuv_image * (1, 255, 255))[..., ::-1].astype(np.uint8)).save(file)
    else:
        module = "densepose.structures.chart_result"
        cropped_iuv = torch.tensor(iuv_image[20:, 50:300])
        with checkpoints.stub_external_class(
            module, "DensePoseChartResultWithConfidences"
        ) as create_result:
            person = create_result(
                labels=cropped_iuv[..., 0].long(), uv=cropped_iuv[..., 1:].permute(2, 0, 1).float()
            )
            entry = {
                "file_name": "/gone/a.jpg",
                "pred_boxes_XYXY": torch.tensor([[50.4, 20, 300, 360]]),
            }
            with file.open("wb") as output_file:
                (torch.save if form == "torch" else pickle.dump)(
                    [entry | {"pred_densepose": [person]}], output_file
                )
    for _ in range(2):
        assert "to 1 head(s)" in run_import("densepose", project, file)
    analyze_project(project, analyzer)
    (imported_pose,) = load_imported_poses(project, 1, 0, 0)
    pose = get_head_pose(
        PredictionStore(project, 1).load_scene(0).find_head_by_box(imported_pose.box)
    )
    assert pose.eye == pytest.approx(expected_pose.eye, rel=0.04, abs=0.01)
    assert Rotation.from_matrix(
        pose.rotation @ expected_pose.rotation.T
    ).magnitude() < 0.05 + 0.1 * (yaw > 90)
    ExportJob("fits", tmp_path / "fits.csv").run(project)
    (row,) = (row for row in read_csv_rows(tmp_path / "fits.csv") if row["fit"] == "densepose")
    assert row["source"] == "a.jpg" and float(row["t_z"]) == pytest.approx(pose.eye[2], abs=1e-4)


def test_densepose_sample_yields_upright_poses(sample_directory, project, tmp_path):
    result = run_cli(
        "import",
        "densepose",
        sample_directory / "densepose/demo_im_IUV.png",
        "--project",
        project.path,
    )
    assert not result.returncode and "stand in" in result.stdout
    imported_poses = load_imported_poses(project, 1, 0, 0)
    large_heads = [
        imported_pose
        for imported_pose in imported_poses
        if imported_pose.box[3] - imported_pose.box[1] > 30
    ]
    assert len(large_heads) >= 6 and all(
        imported_pose.pose.rotation[1, 1] > 0.8 for imported_pose in large_heads
    )
    assert all(
        3 < imported_pose.pose.eye[2] < 9 and imported_pose.error < 0.08
        for imported_pose in large_heads
    )
    mesh = load_head_mesh(checkpoints.write_body_model(tmp_path / "smpl.pkl"))
    chart = densepose.read_uv_chart(sample_directory / "densepose/UV_Processed.mat", mesh)
    eyes = chart(
        np.array([densepose_fit.LEFT_HEAD_PART, densepose_fit.RIGHT_HEAD_PART]),
        np.array([(0.2142, 0.597), (0.7862, 0.5964)]),
    )
    assert eyes == pytest.approx(mesh.get_points("left_eye", "right_eye"), abs=0.01)


def test_exported_poses_imply_opposite_gaze_labels(predictions, tmp_path):
    pair = max(predictions.load_scene(60).pairs, key=lambda pair: pair.laeo)
    add_verdict(predictions, (pair.track_a, pair.track_b), 60, 60)
    assert not run_cli(
        "export", "fits", tmp_path / "f.csv", "--project", predictions.project.path
    ).returncode
    a, b = (row for row in read_csv_rows(tmp_path / "f.csv") if row["partner"])

    def read_vector(row, name):
        return np.array([float(row[f"{name}_{axis}"]) for axis in "xyz"])

    assert (a["partner"], a["basis"], a["frame"]) == (b["person"], "verdict", "60")
    assert read_vector(a, "label") == pytest.approx(
        normalize_vectors(read_vector(b, "t") - read_vector(a, "t")), abs=1e-4
    )
    assert (
        float(a["label_yaw"]) * float(a["label_x"]) < 0 < -float(a["label_x"]) * float(b["label_x"])
    )
    rotation = np.array([[float(a[f"r{i}{j}"]) for j in "123"] for i in "123"])
    eye = rotation @ get_embedded_mesh().get_points("left_eye")[0] + read_vector(a, "t")
    assert read_vector(a, "left_eye") == pytest.approx(eye, abs=1e-4)


@given(st.lists(st.floats(0, 60), max_size=8), st.lists(st.floats(0, 60), max_size=8))
def test_vote_count_uses_each_gaze_at_most_once(errors_a_deg, errors_b_deg):
    def create_gazes(errors_deg):
        return sample_cone(X_AXIS, np.radians(np.c_[errors_deg, np.zeros(len(errors_deg))]))

    aligned_counts = [
        int((compute_angle(create_gazes(errors_deg), X_AXIS) < np.radians(20)).sum())
        for errors_deg in (errors_a_deg, errors_b_deg)
    ]
    assert count_votes(X_AXIS, create_gazes(errors_a_deg), -create_gazes(errors_b_deg)) == min(
        aligned_counts
    )


def test_mutual_pair_requires_four_votes_and_uniqueness():
    up, down = (sample_cone(X_AXIS, np.radians([(0, error_deg)] * 4)) for error_deg in (15, -15))
    assert count_votes(X_AXIS, up, -down) == 0
    eyes = {0: 0 * X_AXIS, 1: X_AXIS, 2: 2 * X_AXIS}
    misaligned = sample_cone(X_AXIS, np.radians([(0, 25)] * 5))
    assert (
        find_mutual_pair(eyes, {0: np.vstack([up, misaligned]), 1: -np.vstack([up, up, up])}) == ()
    )
    assert find_mutual_pair(eyes, {0: up, 1: -up, 2: up}) == (0, 1)
    assert (
        find_mutual_pair(eyes, {0: up[:3], 1: -up})
        == ()
        == find_mutual_pair(eyes, {0: up, 1: -up, 2: -up})
    )


def test_panoptic_sample_yields_upright_poses(sample_directory, project):
    (sequence,) = find_sequences(sample_directory / "panoptic")
    (bodies,) = sequence.read_skeletons(exchange.StrictReporter()).values()
    heads = [body.estimate_head_pose() for body in bodies]
    assert len(sequence.views) == 31 and len(heads) == 3
    assert all(0.8 < -head.eye[1] < 1.8 and head.rotation[1, 1] > 0.6 for head in heads)
    visible_boxes = [
        box for view in sequence.views for box in find_unoccluded_heads(view, bodies).values()
    ]
    assert 40 < len(visible_boxes) < 93 and all(50 < box[3] - box[1] < 400 for box in visible_boxes)
    exchange.run_import(
        "panoptic", project.path, [sequence.directory], reporter := WarningCollector()
    )
    assert "neither hdVideos nor hdImgs" in reporter.warnings[0].cause


@pytest.fixture
def dome(tmp_path, demo_source, demo_scenes):
    """Four cameras in the demo's place, at a moment when two of its people look at each other."""
    directory, scene = tmp_path / "talk1", demo_scenes[60]
    image, bodies = next(demo_source.read_frames(60)).image, []
    for person_id, head in enumerate(sorted(scene.heads, key=lambda head: head.box)):
        # The faces are turned a little, so that both count as facing the camera.
        pose = get_head_pose(head).move_to_depth(TRUE_DEPTHS_M[person_id])
        joints = np.tile([0.0, 0, 0, -1], (19, 1))
        pose = pose.rotate_by(np.array([0, 0.3 * np.sign(head.head[0]), 0]))
        face = get_embedded_mesh().get_points(
            "nose", "left_eye", "left_ear", "right_eye", "right_ear"
        )
        joints[FACE_JOINTS] = np.c_[100 * pose.transform_points(face), np.ones(5)]
        joints[2] = *100 * (pose.eye + (0, 0.7, 0)), 1
        bodies.append({"id": person_id, "joints19": joints.ravel().tolist()})
    (directory / SKELETON_DIRECTORY_NAME).mkdir(parents=True)
    (directory / SKELETON_DIRECTORY_NAME / "body3DScene_00000060.json").write_text(
        json.dumps({"bodies": bodies})
    )
    (
        shutil.make_archive(
            directory / SKELETON_DIRECTORY_NAME, "tar", directory, SKELETON_DIRECTORY_NAME
        ),
        shutil.rmtree(directory / SKELETON_DIRECTORY_NAME),
    )
    intrinsics = {
        "K": [[1290, 0, 640], [0, 1290, 360], [0, 0, 1]],
        "distCoef": [0] * 5,
        "type": "hd",
    }
    extrinsics = {"R": np.eye(3).tolist(), "t": [[0]] * 3, "resolution": [1280, 720]}
    cameras = [intrinsics | extrinsics | {"name": f"00_0{node}"} for node in range(4)]
    (directory / "calibration_talk1.json").write_text(json.dumps({"cameras": cameras}))
    for node in range(4):
        (directory / f"hdImgs/00_0{node}").mkdir(parents=True)
        Image.fromarray(image).save(
            directory / f"hdImgs/00_0{node}/00_0{node}_00000060.jpg", quality=90 + node
        )
    return directory


def test_panoptic_import_queues_pairs_with_measured_geometry(dome, project, analyzer):
    for _ in range(2):
        assert "in 1 second(s); 4 view(s)" in run_import("panoptic", project, dome)
    analyze_project(project, analyzer)
    assert len(ReviewQueue.from_filter(project, QueueFilter()).item_ids) == 4
    assert {label.video for label in load_training_labels(project)} == {"talk1"}
    left, _, right = find_sequences(dome)[0].read_skeletons(exchange.StrictReporter())[60]
    for pair in match_labels(project, load_training_labels(project)):
        assert pair.is_verified and pair.camera.focal == pytest.approx(1290)
        eyes = sorted(head.eye for head in pair.heads)
        assert eyes == pytest.approx(
            np.array([left.estimate_head_pose().eye, right.estimate_head_pose().eye]), abs=1e-4
        )
    assert len(load_annotations(project, HeadAssignment)) == 8
    assert "(14.8°) as fitted" in run_cli("evaluate", "--panoptic", dome).stdout


def test_panoptic_excludes_overlapping_heads_and_rejects_bad_calibration(dome):
    (sequence,) = find_sequences(dome)
    left, middle, _ = sequence.read_skeletons(exchange.StrictReporter())[60]
    assert find_unoccluded_heads(sequence.views[0], [left, middle]).keys() == {0, 1}
    rear_skeleton = Skeleton(5, left.joints * 1.3 - (0, 0.3, 0))
    assert 0 not in find_unoccluded_heads(sequence.views[0], [left, rear_skeleton])
    calibration = json.loads((file := dome / "calibration_talk1.json").read_text())
    calibration["cameras"][0]["K"][0][0] = None
    for corrupted in (calibration, {"cameras": [{"type": "HD"}]}):
        file.write_text(json.dumps(corrupted))
        with pytest.raises(EyelineError, match="not Panoptic's calibration"):
            find_sequences(dome)
