import csv
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.timeline import UNMATCHED_PAIR, PairTimeline
from eyeline.errors import EyelineError
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.jobs.exporting import ExportJob
from eyeline.jobs.project_analysis import IncrementalAnalysis
from eyeline.media import video_reader
from eyeline.models.specs import ModelPaths
from eyeline.storage import sources
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer, Verdict
from support.synthetic_video import decode_frame_index, generate_indexed_frames, write_video


def load_timeline(predictions):
    return PairTimeline(IdentityMap(predictions))


def annotate_first_interval(predictions, answer):
    timeline = load_timeline(predictions)
    edit = IntervalEditor(timeline, np.arange(300) / 25).set_answer(
        timeline.list_reviewable_intervals()[0], answer
    )
    EditHistory(predictions.project).apply_edit(edit)
    return edit.added[0]


def remap_track_ids(scene, id_mapping):
    heads = tuple(replace(head, track=id_mapping[head.track]) for head in scene.heads)
    pairs = tuple(
        type(p)(*sorted((id_mapping[p.track_a], id_mapping[p.track_b])), p.laeo)
        for p in scene.pairs
    )
    return replace(scene, heads=heads, pairs=pairs)


def test_scenes_round_trip_through_database(predictions, demo_scenes):
    for scene in demo_scenes[::20]:
        assert replace(predictions.load_scene(scene.frame), source="demo") == scene
    assert predictions.load_scene(300) is None


def test_copy_of_open_project_contains_committed_verdict(predictions, tmp_path):
    verdict = annotate_first_interval(predictions, Answer.UNSURE)
    shutil.copy(predictions.project.path, tmp_path / "copy.eyeline")
    with Project.open(tmp_path / "copy.eyeline", "write", lock=False) as copy:
        assert load_annotations(copy, Verdict) == [verdict]


def test_verdict_is_rematched_after_track_ids_change(
    predictions, analyzer, demo_source, demo_scenes
):
    verdict = annotate_first_interval(predictions, Answer.NO)
    before = load_timeline(predictions).find_verdict_interval(verdict).pair_key
    predictions.reset_analysis(analyzer.method, demo_source)
    timeline = load_timeline(predictions)
    assert timeline.find_verdict_interval(verdict).pair_key == UNMATCHED_PAIR
    id_mapping = {1: 2, 2: 3, 3: 1}
    scenes = [remap_track_ids(scene, id_mapping) for scene in demo_scenes]
    predictions.add_scenes(scenes)
    timeline.add_scenes(scenes)
    assert set(timeline.find_verdict_interval(verdict).pair_key) == {
        id_mapping[track] for track in before
    }
    assert (
        timeline.list_reviewable_intervals()
        == load_timeline(predictions).list_reviewable_intervals()
    )


def test_verdict_is_not_rematched_to_adjacent_head(
    predictions, analyzer, demo_source, demo_scenes, tmp_path
):
    verdict = annotate_first_interval(predictions, Answer.YES)
    removed_track_id = load_timeline(predictions).find_verdict_interval(verdict).pair_key[0]
    predictions.reset_analysis(analyzer.method, demo_source)
    predictions.add_scenes(
        [
            replace(
                scene,
                heads=tuple(head for head in scene.heads if head.track != removed_track_id),
                pairs=tuple(
                    p for p in scene.pairs if removed_track_id not in (p.track_a, p.track_b)
                ),
            )
            for scene in demo_scenes
        ]
    )
    ExportJob("csv", tmp_path / "out.csv").run(predictions.project)
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        annotated_rows = [row for row in csv.DictReader(file) if row["verdict"]]
    assert [(row["verdict"], row["track_a"]) for row in annotated_rows] == [("yes", "")]


def test_full_disk_rolls_back_edit(predictions):
    existing_verdict = annotate_first_interval(predictions, Answer.YES)
    history = EditHistory(predictions.project)
    predictions.project.query("PRAGMA max_page_count = 1")
    oversized_verdict = replace(
        existing_verdict, id="new", reference_boxes=existing_verdict.reference_boxes * 999
    )
    with pytest.raises(EyelineError, match=r"study\.eyeline: .*disk is full"):
        history.apply_edit(Edit("judge", (existing_verdict,), (oversized_verdict,)))
    assert (history.undo_stack, load_annotations(predictions.project, Verdict)) == (
        [],
        [existing_verdict],
    )


def test_out_of_order_analysis_merges_tracks(project, conversation_video):
    predictions = PredictionStore(project, project.sources.add_source(conversation_video).id)
    process = AnalyzerProcess(ModelPaths(), "auto")
    try:
        analysis = IncrementalAnalysis(process, predictions)
        for requested_frame in (90, 40, 40, 0, 0, 0):
            start = analysis.find_missing_frame(requested_frame)
            for _ in analysis.analyze_from(start) if start is not None else ():
                if start == 40:
                    break  # as when the viewer jumps away
    finally:
        process.close()
    assert analysis.find_missing_frame(0) is None
    timeline = load_timeline(predictions)
    assert [len(row.samples) for row in timeline.rows_by_pair.values()] == [120] * 3
    assert set(timeline.rows_by_pair) == {(1, 2), (1, 3), (2, 3)}
    scene = predictions.load_scene(100)
    assert {head.looks_at for head in scene.heads} <= {None, "camera", 1, 2, 3}


def test_source_paths_are_relative_and_replacement_is_detected(conversation_video, tmp_path):
    (tmp_path / "a").mkdir()
    with Project.open(tmp_path / "a/p.eyeline", "create", lock=False) as project:
        original_record = project.sources.add_source(
            conversation_video.rename(tmp_path / "a/it's.mp4")
        )
    (tmp_path / "a").rename(tmp_path / "b")
    with Project.open(tmp_path / "b/p.eyeline", "write", lock=False) as project:
        (record,) = project.sources.list_records()
        assert len(project.sources.open_media(record.id)) == 120
        record = project.sources.add_source(record.path.rename(tmp_path / "renamed.mp4"))
        assert (record.id, record.name) == (original_record.id, "../renamed.mp4")
        record.path.write_bytes(b"something else")
        with pytest.raises(EyelineError, match="not the file that was added"):
            project.sources.open_media(record.id)


def test_cached_video_index_decodes_identical_frames(project, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MIN_STORED_INDEX_FRAMES", 1)
    times = np.cumsum(np.random.default_rng(0).integers(10, 90, 60)) / 1000
    record = project.sources.add_source(
        write_video(tmp_path / "v.mkv", generate_indexed_frames(60), times=times)
    )
    indexed_source = project.sources.open_media(record.id)
    monkeypatch.delattr(video_reader, "build_index")
    with Project.open(project.path, "write", lock=False) as reopened:
        cached_source = reopened.sources.open_media(record.id)
    assert np.array_equal(cached_source.times, indexed_source.times)
    assert decode_frame_index(next(cached_source.read_frames(41)).image) == 41


def test_open_rejects_unsupported_files_without_modification(project, tmp_path):
    (tmp_path / "text.eyeline").write_text("words " * 99)
    sqlite3.connect(tmp_path / "other.eyeline").execute("CREATE TABLE t (x)").connection.close()
    project.query("PRAGMA user_version = 99")
    for name, cause in (
        ("text", "not an Eyeline"),
        ("other", "not an Eyeline"),
        ("study", "newer"),
    ):
        path = tmp_path / f"{name}.eyeline"
        before = path.read_bytes()
        with pytest.raises(EyelineError, match=cause):
            Project.open(path, "create", lock=False)
        assert path.read_bytes() == before


def test_export_rejects_overwriting_project_or_source(project, conversation_video):
    project.sources.add_source(conversation_video)
    for path in (project.path, conversation_video):
        with pytest.raises(EyelineError, match="would overwrite"):
            ExportJob("csv", path).run(project)
