import hashlib
import http.server
import pickle
import threading
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from PIL import Image

import eyeline
import eyeline_resources
from eyeline.analysis.attention import apply_gaze_target_model, heatmaps
from eyeline.errors import EyelineError
from eyeline.geometry.camera import to_eye_frame, to_yaw_pitch
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.models import registry
from eyeline.models.gazelle import create_head_prompt
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.registry import load_gaze_target_predictor, load_head_mesh
from eyeline.models.safe_pickle import read_pickle
from eyeline.models.specs import ModelPaths, ModelTask
from eyeline.storage.project_models import adopt_model, get_adopted_paths, load_project_mesh
from eyeline.utils.progress import WarningCollector
from support import checkpoints
from support.cli import read_csv_rows, run_cli

CPU = "cpu"
GAZELLE_FILE_NAME = "gazelle_dinov2_vitb14_inout.pt"


@pytest.fixture
def image_path(demo_images, tmp_path):
    Image.fromarray(demo_images[60]).save(tmp_path / "image.png")
    return tmp_path / "image.png"


@pytest.fixture
def truncated_downloads(tmp_path, monkeypatch):
    """Serve Gaze-LLE and its backbone locally. Yields the set of file names to truncate."""
    served_directory, truncated_names = tmp_path / "served", set()
    checkpoints.write_dinov2_backbone(served_directory)
    checkpoints.write_gazelle_checkpoint(served_directory / GAZELLE_FILE_NAME)

    sha256 = hashlib.sha256((served_directory / "model.safetensors").read_bytes()).hexdigest()
    download = registry.GAZELLE_DOWNLOADS[768]
    backbone = replace(download.backbone, weights_sha256=sha256)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            self.path = path.removeprefix(f"/{backbone.repository}/resolve/{backbone.revision}")
            return super().translate_path(self.path)

        def end_headers(self):
            self.send_header("X-Repo-Commit", backbone.revision)
            self.send_header("ETag", hashlib.sha1(self.path.encode()).hexdigest())
            super().end_headers()

        def copyfile(self, source, out):
            out.write(source.read(5000 if self.path[1:] in truncated_names else -1))

    handler = partial(Handler, directory=served_directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        base_url = f"http://127.0.0.1:{server.server_port}"
        download = replace(download, url=f"{base_url}/{GAZELLE_FILE_NAME}", backbone=backbone)
        monkeypatch.setitem(registry.GAZELLE_DOWNLOADS, 768, download)
        monkeypatch.setattr(
            "huggingface_hub.hf_hub_download",
            partial(hf_hub_download, endpoint=base_url, token=False, cache_dir=tmp_path / "cache"),
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield truncated_names
        server.shutdown()


def test_gaze360_model_replaces_only_gaze(image_path, tmp_path):
    (baseline,) = eyeline.analyze(image_path)
    (scene,) = eyeline.analyze(
        image_path, model=checkpoints.write_gaze360_checkpoint(tmp_path / "any name.bin")
    )
    for before, head in zip(baseline.heads, scene.heads, strict=True):
        assert (head.box, head.eye, head.head) == (before.box, before.eye, before.head)
        actual_angles = to_yaw_pitch(to_eye_frame(np.array(head.gaze), np.array(head.eye)))
        assert actual_angles == pytest.approx((0.5, -0.25), abs=0.03)
        assert head.gaze_sigma_deg == pytest.approx(180 / (1 + np.exp(2)), abs=0.1)


def test_analyze_command_writes_vatnet_targets(image_path, tmp_path):
    model = checkpoints.write_vatnet_checkpoint(tmp_path / "model_demo.pt")
    assert not run_cli(
        "analyze", image_path, "--out", tmp_path, "--attention", model, "--video"
    ).returncode
    (baseline,) = eyeline.analyze(image_path)
    (scene,) = eyeline.analyze(image_path, attention=model)
    assert scene.pairs == baseline.pairs and scene.heatmaps.shape == (3, 64, 64)
    for row, head, heatmap in zip(
        read_csv_rows(tmp_path / "heads.csv"), scene.heads, scene.heatmaps, strict=True
    ):
        x, y = np.array(head.target) / (baseline.camera.width, baseline.camera.height) * 64
        assert heatmap[int(y), int(x)] == heatmap.max() > heatmap.min()
        assert (float(row["target_x"]), float(row["target_y"])) == head.target


def test_temporal_vatnet_keeps_state_per_track(tmp_path, demo_images):
    model = checkpoints.write_vatnet_checkpoint(tmp_path / "video.pt", video=True)
    image = demo_images[0]
    a, b = np.array([90.0, 60, 160, 140]), np.array([-20.0, 90, 40, 170])
    single_predictor = load_gaze_target_predictor(model, CPU)
    multi_predictor = load_gaze_target_predictor(model, CPU)
    first, second, new_track_heatmap = (
        single_predictor.predict(image, {key: a})[0][0] for key in "aax"
    )
    multi_predictor.predict(image, {"b": b, "a": a})
    assert (first == new_track_heatmap).all() and (first != second).any()
    batched_heatmap = multi_predictor.predict(image, {"a": a, "c": b})[0][0]
    assert np.abs(batched_heatmap - second).mean() < np.abs(batched_heatmap - first).mean() / 2


def test_gaze_target_on_head_sets_looks_at(demo_scenes, demo_images):
    scene = demo_scenes[0]
    target_head, maps = scene.heads[1], np.zeros((3, 64, 64), np.float32)
    x, y = (
        np.reshape(target_head.box, (2, 2)).mean(0) / (scene.camera.width, scene.camera.height) * 64
    )
    maps[:, int(y), int(x)] = 1
    updated_scene = apply_gaze_target_model(
        scene,
        demo_images[0],
        SimpleNamespace(predict=lambda *_: (maps, np.array([0.9, 0.9, 0.1]))),
        0,
    )
    assert [head.looks_at for head in updated_scene.heads] == [target_head.track, None, None]
    assert heatmaps(updated_scene, demo_images[0]).sum(axis=(1, 2)) == pytest.approx(
        [0.9, 0.9, 0.1]
    )


def test_gazelle_download_is_atomic_and_model_loads_by_name(truncated_downloads, image_path):
    with pytest.raises(EyelineError, match="models --download gazelle"):
        next(eyeline.analyze(image_path, attention="gazelle"))
    truncated_downloads.add(GAZELLE_FILE_NAME)
    with pytest.raises(EyelineError, match="the download failed"):
        registry.download_model("gazelle", WarningCollector())
    assert not list(registry.get_models_directory().iterdir())
    truncated_downloads.clear()
    with pytest.MonkeyPatch.context() as patch:
        download = registry.GAZELLE_DOWNLOADS[768]
        backbone = replace(download.backbone, weights_sha256="0")
        patch.setitem(registry.GAZELLE_DOWNLOADS, 768, replace(download, backbone=backbone))
        with pytest.raises(EyelineError, match="SHA-256"):
            registry.download_model("gazelle", WarningCollector())
    assert not list(registry.get_models_directory().rglob("*safetensors*"))
    assert not next(
        entry for entry in registry.list_models() if entry.name == "gazelle"
    ).is_installed
    progress = []
    registry.download_model("gazelle", SimpleNamespace(update=lambda *u: progress.append(u)))
    assert {name for name, _, _ in progress} == {"model.safetensors"}
    assert progress[-1][1] == progress[-1][2] > progress[0][1]
    (scene,) = eyeline.analyze(image_path, attention="Gazelle")
    assert len({heatmap.tobytes() for heatmap in scene.heatmaps}) == 3
    assert any(
        " present " in line and "MIT" in line for line in run_cli("models").stdout.splitlines()[4:5]
    )


def test_gazelle_prompt_is_nonempty_for_small_head():
    assert np.argwhere(create_head_prompt(np.array([0.5, 0.25, 0.51, 0.26]))).tolist() == [[8, 16]]
    assert create_head_prompt(np.array([0.995, 0, 1, 0.25])).sum() == 8


def test_mismatched_checkpoint_error_names_cause(image_path, tmp_path):
    model = checkpoints.write_vatnet_checkpoint(tmp_path / "model.pt")
    with pytest.raises(EyelineError, match=r"is a VATnet checkpoint, not .* --attention"):
        eyeline.analyze(image_path, model=model)
    with pytest.raises(EyelineError, match="is Eyeline's head detector, not a VATnet"):
        eyeline.analyze(image_path, attention=eyeline_resources.DETECTOR)
    weights = torch.load(model)["model"]
    for change, cause in (
        ({"attn.bias": torch.zeros(3)}, r"attn.bias has the shape \(3,\), not \(49,\)"),
        ({"attn.bias": None}, "attn.bias is missing"),
        ({"more.weight": torch.zeros(1)}, "more.weight is extra"),
    ):
        torch.save({"model": weights | change}, model)
        with pytest.raises(EyelineError, match=cause):
            load_gaze_target_predictor(model, CPU)
    model.write_bytes(model.read_bytes()[:20_000])
    with pytest.raises(EyelineError, match="damaged"):
        load_gaze_target_predictor(model, CPU)


@pytest.mark.parametrize("form", ["zip", "legacy", "pickle", "nested", "npz"])
def test_model_loader_rejects_code_execution_payload(form, tmp_path):
    path, payload = tmp_path / "model", checkpoints.CodeExecutionPayload(tmp_path / "ran")
    names = "base_model.fc2.weight", "layer5_scene.0", "v_template"
    for name, task in zip(names, ModelTask, strict=True):
        with path.open("wb") as file:
            if form in ("zip", "legacy", "nested"):
                torch.save({name: payload}, file, _use_new_zipfile_serialization=form == "zip")
            elif form == "npz":
                np.savez(file, **{name: np.array(payload)})
            else:
                pickle.dump({name: payload}, file)
        if form == "nested":
            loader = {
                "__reduce__": lambda _: (torch.storage._load_from_bytes, (path.read_bytes(),))
            }
            path.write_bytes(pickle.dumps({name: type("Nest", (), loader)()}))
        with pytest.raises(
            EyelineError, match="not (fit|laid out)" if form == "npz" else r"would run code .*mkdir"
        ):
            ModelBundle(ModelPaths(**{task.value: path}))
    assert not payload.marker_path.exists()


def test_restricted_unpickler_loads_builtin_and_array_values(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps({"a": np.arange(3), "b": torch.ones(2), "c": {1}}, 5))
    loaded = read_pickle(tmp_path / "a")
    assert (loaded["a"].tolist(), loaded["b"].tolist(), loaded["c"]) == ([0, 1, 2], [1, 1], {1})


@pytest.mark.parametrize(
    ("file", "name", "layout"),
    [
        ("basicModel_f_lbs_10_207_0_v1.0.0.pkl", "SMPL", {}),
        ("SMPLX_NEUTRAL.npz", "SMPL-X", {"count": 10475, "joints": 55, "eyes": (9448, 9929)}),
        ("generic_model.pkl", "FLAME", {"count": 5023, "joints": 5, "head_joint": 1, "eyes": ()}),
    ],
)
def test_body_model_yields_head_mesh(file, name, layout, tmp_path):
    mesh = load_head_mesh(checkpoints.write_body_model(tmp_path / file, **layout))
    embedded_mesh = get_embedded_mesh()
    assert (mesh.name, mesh.smpl is not None) == (name, name == "SMPL")
    assert mesh.vertices == pytest.approx(
        embedded_mesh.vertices * checkpoints.HEAD_SCALE, abs=0.001
    )
    assert mesh.points == pytest.approx(embedded_mesh.points * checkpoints.HEAD_SCALE, abs=0.007)


def test_larger_mesh_increases_fitted_depth(image_path, project, tmp_path):
    model = checkpoints.write_body_model(tmp_path / "smpl.pkl")
    assert (
        adopt_model(project, model) == ModelTask.TEMPLATE
        and load_project_mesh(project).name == "SMPL"
    )
    (baseline,) = eyeline.analyze(image_path)
    (scene,) = eyeline.analyze(
        image_path, template=get_adopted_paths(project, pytest.fail).template
    )
    for before, head in zip(baseline.heads, scene.heads, strict=True):
        assert head.eye[2] / before.eye[2] == pytest.approx(checkpoints.HEAD_SCALE, abs=0.02)
        assert head.head == pytest.approx(before.head, abs=0.03)
