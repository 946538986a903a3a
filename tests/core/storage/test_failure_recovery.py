"""What happens to projects in real life."""

import os
import shutil

import pytest

from eyeline.errors import EyelineError
from eyeline.storage import backups, relinking
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Person
from support.annotations import annotate_spans, list_annotated_spans
from support.cli import run_cli
from support.synthetic_video import generate_indexed_frames, write_video


def add_person(history, name="Ann"):
    history.apply_edit(Edit("add", (), (Person(source_id=1, person_id=-1, name=name),)))


def test_relink_finds_moved_sources_by_fingerprint(tmp_path):
    (
        (original_directory := tmp_path / "home").mkdir(),
        (new_directory := tmp_path / "disk/deep").mkdir(parents=True),
    )
    with backups.open_for_update(original_directory / "p.eyeline", create=True) as project:
        for count in (5, 6):
            project.sources.add_source(
                write_video(original_directory / f"{count}.mp4", generate_indexed_frames(count))
            )
    moved_path = shutil.move(original_directory / "p.eyeline", tmp_path / "p.eyeline")
    with backups.open_for_update(moved_path) as project:
        assert [len(project.sources.open_media(n)) for n in (1, 2)] == [5, 6]
    (
        (original_directory / "5.mp4").rename(new_directory / "renamed.MP4"),
        (original_directory / "6.mp4").rename(new_directory / "6.mp4"),
    )
    (
        write_video(original_directory / "6.mp4", generate_indexed_frames(7)),
        write_video(new_directory / "5.mp4", generate_indexed_frames(8)),
    )
    with Project.open(moved_path, "write", lock=False) as project:
        for source_id, cause in ((1, "is missing"), (2, "not the file that was added")):
            with pytest.raises(EyelineError, match=cause):
                project.sources.open_media(source_id)
        assert (
            relinking.relink_sources(project, new_directory.parent)
            == "Found 2 of 2 missing file(s)"
        )
        assert [len(project.sources.open_media(n)) for n in (1, 2)] == [5, 6]


def test_project_lock_rejects_writer_and_allows_reader(predictions, tmp_path, conversation_video):
    path = predictions.project.path
    with Project.open(path, "write"):
        result = run_cli(
            "analyze", conversation_video, "--out", tmp_path / "out", "--project", path
        )
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert "another window or run" in result.stderr
        assert run_cli("export", "csv", tmp_path / "i.csv", "--project", path).returncode == 0
    Project.open(path, "write").close()
    assert not list(tmp_path.glob(".*lock"))


def test_full_disk_discards_only_failed_edit(project):
    history = EditHistory(project)
    add_person(history)
    project.query(f"PRAGMA max_page_count = {project.query_scalar('PRAGMA page_count')}")
    with pytest.raises(EyelineError, match="the disk is full"):
        add_person(history, "x" * 100_000)
    assert [person.name for person in load_annotations(project, Person)] == ["Ann"] and len(
        history.undo_stack
    ) == 1


@pytest.mark.parametrize("put_back", [os.replace, shutil.copyfile])
def test_replaced_project_file_is_detected(put_back, project, tmp_path):
    history, previous_copy = EditHistory(project), shutil.copy(project.path, tmp_path / "older")
    add_person(history)
    put_back(previous_copy, project.path)
    with pytest.raises(EyelineError, match="replaced or moved while it was open"):
        add_person(history, "Bo")


def test_corrupted_project_is_restored_from_backup(predictions, tmp_path):
    project = predictions.project
    annotate_spans(project, (1, 3), (40, 89, "yes"))
    backups.create_backup(project), backups.create_backup(project)
    (backup,) = backups.list_backups(project.path)
    assert backup.stat().st_size < project.path.stat().st_size
    annotate_spans(project, (1, 3), (40, 89, "no"))
    with Project.open(
        backups.restore_backup(project.path, backup), "write", lock=False
    ) as restored:
        assert list_annotated_spans(restored) == {("1", "3"): [(40, 89, "yes")]}
        assert PredictionStore(restored, 1).load_scene(60) == predictions.load_scene(60)

    project.query("UPDATE verdicts SET anchors = '[[4'")
    with pytest.raises(EyelineError, match="is damaged"):
        list_annotated_spans(project)
    data = project.path.read_bytes()
    project.path.write_bytes(data[: len(data) // 2])
    result = run_cli("export", "csv", tmp_path / "i.csv", "--project", project.path)
    assert result.stderr.count("\n") == 1 and "is damaged; restore a backup" in result.stderr
    assert "1 verdict(s)" in run_cli("restore", "--project", project.path).stdout
    assert "restored-2" in run_cli("restore", "newest", "--project", project.path).stdout
    with Project.open(tmp_path / "study restored-2.eyeline", "write", lock=False) as restored:
        assert restored.query("SELECT first_frame, answer FROM verdicts") == [(40, "yes")]


def test_backup_retention_prunes_by_age(project):
    (directory := backups.get_backup_directory(project.path)).mkdir()
    for day in range(1, 4):
        for minute in range(20):
            (directory / f"2020-01-0{day} {9 + minute // 10:02}.{minute:02}.00.backup").write_text(
                "x"
            )
    add_person(EditHistory(project))
    backups.create_backup(project)
    retained_timestamps = [path.stem[8:16] for path in backups.list_backups(project.path)[10:]]
    assert retained_timestamps == ["03 09.09", "02 10.19", "02 09.09", "01 10.19", "01 09.09"]
