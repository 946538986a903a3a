"""What users stored with a released version. The files in `released` are never made again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import eyeline
import eyeline_resources
from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.timeline import PairTimeline
from eyeline.datasets.head_crops import JpegHeadDataset, StridedSubset
from eyeline.evaluation.gaze_estimates import GazeEstimator
from eyeline.models.registry import read_model_metadata
from eyeline.storage.annotations import TABLE_NAMES, load_annotations
from eyeline.storage.imported_labels import load_corrected_labels
from eyeline.storage.imported_poses import load_imported_poses
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.schema import SCHEMA_VERSION
from eyeline.structures.annotations import Answer, FieldOfViewCorrection, MergedVerdict
from support.annotations import list_annotated_spans

RELEASED_FILES_DIRECTORY = Path(__file__).parent / "released"


@pytest.mark.parametrize("writable", [True, False])
def test_version_1_project_loads_without_data_loss(writable, tmp_path):
    path = Path(shutil.copy(RELEASED_FILES_DIRECTORY / "version1.eyeline", tmp_path))
    shutil.copy(eyeline_resources.DEMO, tmp_path)
    if not writable:  # SQLite takes a later write version as read-only, even for root
        path.write_bytes((data := path.read_bytes())[:18] + b"\x03" + data[19:])
    with Project.open(path, "write", lock=False) as project:
        corrections = SceneCorrections(predictions := PredictionStore(project, 1))
        (interval,) = (
            i for i in PairTimeline(corrections.identities).list_reviewable_intervals() if i.verdict
        )
        assert (interval.first_frame, interval.last_frame, interval.verdict.answer) == (
            56,
            64,
            "yes",
        )
        assert corrections.identities.get_name(-1) == "Left" and -1 in interval.pair_key
        assert corrections.correct_scene(predictions.load_scene(60)).get_head(-1).eye[
            2
        ] == pytest.approx(2.5)
        assert load_corrected_labels(project) == [(0, "-film", 902, 0, 1, Answer.YES)]
        assert len(project.sources.open_media(1)) == 300
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (
            SCHEMA_VERSION if writable else 1,
        )


def read_tables(path):
    with closing(sqlite3.connect(path)) as connection:
        names = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def test_read_mode_does_not_migrate_a_version_1_project(tmp_path):
    path = Path(shutil.copy(RELEASED_FILES_DIRECTORY / "version1.eyeline", tmp_path))
    assert eyeline.agreement(path) == []
    assert path.read_bytes() == (RELEASED_FILES_DIRECTORY / "version1.eyeline").read_bytes()


@pytest.mark.parametrize("mode", ["read", "write"])
def test_a_version_2_project_opens_whole(mode, tmp_path):
    path = Path(shutil.copy(RELEASED_FILES_DIRECTORY / "version2.eyeline", tmp_path))
    shutil.copy(eyeline_resources.DEMO, tmp_path)
    expected_tables = read_tables(path)
    assert len(expected_tables) == 26 and all(expected_tables.values())
    with Project.open(path, mode) as project:
        record_counts = {
            table: len(load_annotations(project, kind)) for kind, table in TABLE_NAMES.items()
        }
        assert record_counts == dict.fromkeys(record_counts, 1) | {
            "verdicts": 2,
            "people": 2,
            "claims": 2,
        }
        corrections = SceneCorrections(predictions := PredictionStore(project, 1))
        assert corrections.correct_scene(predictions.load_scene(60)).get_head(-1).eye[
            2
        ] == pytest.approx(2.5)
        for basis in ("reviewer", "consensus"):  # the decision overrides the opinion
            assert list_annotated_spans(project, basis)["Left", "Right"] == [(56, 64, "yes")]
        (opinion,) = load_annotations(project, MergedVerdict)
        (lens,) = load_annotations(project, FieldOfViewCorrection)
        assert (opinion.reviewer, opinion.answer, opinion.span) == ("reviewer-b", "no", (56, 64))
        assert (project.reviewer, lens.source_id, lens.field_of_view) == ("reviewer-a", 2, 70)
        assert [row.answer for row in load_corrected_labels(project)] == ["yes", "unsure"]
        assert [
            (fit.frame_index, fit.origin) for fit in load_imported_poses(project, 1, 0, 299)
        ] == [(52, "densepose")]
        source = project.sources.open_media(1)  # with the stored frame index
        assert len(source) == 300 and next(source.read_selected_frames([60])).time == pytest.approx(
            2.4
        )
    actual_tables = read_tables(path)
    assert {name: actual_tables[name] for name in expected_tables} == expected_tables


@pytest.mark.parametrize(
    ("name", "has_eyes", "crop_size", "spans"),
    [("model2.json", False, 112, [[2.4, 2.4]]), ("model3.json", True, 224, [[2.0, 2.4]])],
)
def test_a_released_model_opens_whole(name, has_eyes, crop_size, spans, tmp_path):
    """The fixture has a fine-tuned model's metadata and shapes. The weights are arbitrary."""
    stored = json.loads((RELEASED_FILES_DIRECTORY / name).read_bytes())
    generator = np.random.default_rng(0)
    weights = {
        key: np.asarray(generator.uniform(0.001, 0.002, shape), np.float16)
        for key, shape in stored["shapes"].items()
    }
    save_file(weights, model := tmp_path / "model.safetensors", stored["metadata"])
    card = read_model_metadata(model)
    assert (card.eyes, card.crop_size, card.temporal) == (has_eyes, crop_size, 32)
    assert card.settings["steps"] == 1 and list(card.trained_on.values()) == [spans]
    estimates = GazeEstimator(model, torch.device("cpu"))(
        StridedSubset(JpegHeadDataset.load(eyeline_resources.GENERAL), 2)
    )
    assert np.linalg.norm(estimates["gaze"], axis=1) == pytest.approx([1, 1], abs=1e-2)
