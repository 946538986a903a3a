"""Open modes, savepoints, file locks and merging: stored work is never lost."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import eyeline
import eyeline_resources
from eyeline.errors import EyelineError
from eyeline.jobs.merging import merge_projects
from eyeline.media.discovery import compute_fingerprint
from eyeline.review.sharing import create_reviewer_copy
from eyeline.storage import backups
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.relinking import relink_moved_project
from eyeline.structures.annotations import MergedVerdict, Person
from eyeline.utils.files import write_atomically
from support.annotations import annotate_spans
from support.exchange import StrictReporter
from support.paths import RELEASED_DIRECTORY
from support.synthetic_datasets import write_gaze360_dataset
from support.synthetic_video import generate_indexed_frames, write_video

RELEASED_PROJECT = RELEASED_DIRECTORY / "version2.eyeline"
TRY_WRITE = """
import sqlite3, sys
sqlite3.connect(sys.argv[1], timeout=0).execute("BEGIN IMMEDIATE")
"""
READ_UNTIL_DONE = """
import sys
from pathlib import Path
from eyeline.storage.project import Project
print(flush=True)
while True:
    with Project.open(Path(sys.argv[1]), "read") as project:
        assert project.query_scalar("SELECT count(*) % 20 FROM people") == 0
        if project.get_state("done"):
            break
"""


def test_read_mode_alters_nothing_and_follows_moved_sources(tmp_path):
    path = tmp_path / "a b#c?d%41.eyeline"
    (tmp_path / "old").mkdir()
    with Project.open(path, "create") as project:
        project.sources.add_source(
            write_video(tmp_path / "old/clip.mp4", generate_indexed_frames(5))
        )
    (tmp_path / "old/clip.mp4").rename(tmp_path / "clip.mp4")
    expected = path.read_bytes()
    with Project.open(path, "read") as project:
        relink_moved_project(project)
        assert len(project.sources.open_media(1)) == 5
        with pytest.raises(EyelineError, match="read-only"):
            project.set_state(frame=1)
    assert path.read_bytes() == expected


@pytest.mark.parametrize("mode", ["read", "write"])
def test_only_create_mode_creates_a_file(mode, tmp_path):
    with pytest.raises(EyelineError, match="no such file"):
        Project.open(tmp_path / "missing.eyeline", mode)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_outer_write", [False, True])
def test_a_failed_inner_transaction_is_rolled_back(project, has_outer_write):
    with project.transaction():
        if has_outer_write:
            project.set_state(before=1)
        with suppress(ValueError), project.transaction():
            project.set_state(inner=1)
            raise ValueError
        project.set_state(after=1)
    expected = [("after",), ("before",)][: 1 + has_outer_write]
    assert project.query("SELECT name FROM state ORDER BY name") == expected


def test_a_transaction_that_sqlite_rolled_back_commits_no_remainder(project):
    project.set_state(existing=1)
    with pytest.raises(EyelineError), project.transaction():
        project.set_state(before=1)
        with suppress(EyelineError), project.transaction():
            project.query("INSERT OR ROLLBACK INTO state VALUES ('existing', 2)")
        project.set_state(after=1)
    assert project.query("SELECT name FROM state") == [("existing",)]


@pytest.mark.skipif(sys.platform == "win32", reason="tests POSIX locks")
def test_reopening_or_fingerprinting_a_project_keeps_its_locks(project, tmp_path):
    os.link(project.path, link_path := tmp_path / "link.mp4")
    with project.transaction():
        project.set_state(frame=1)
        Project.open(project.path, "read").close()
        with pytest.raises(EyelineError, match="is an open Eyeline project"):
            compute_fingerprint(link_path)
        command = [sys.executable, "-c", TRY_WRITE, project.path]
        assert b"database is locked" in subprocess.run(command, capture_output=True).stderr


def commit_beside_a_reader(project, iterations):
    """Commit while another thread reopens the project and another process reads it."""

    def reopen_project():
        for _ in range(3):
            Project.open(project.path, "write", lock=False).close()

    commit_count, command = 0, [sys.executable, "-c", READ_UNTIL_DONE, project.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader, ThreadPoolExecutor() as pool:
        reader.stdout.readline()
        try:
            for commit_count, _ in enumerate(iterations, 1):
                reopening = pool.submit(reopen_project)
                people = (Person(source_id=1, person_id=-commit_count) for _ in range(20))
                EditHistory(project).apply_edit(Edit("add", (), tuple(people)))
                reopening.result()
        finally:
            project.set_state(done=1)
    assert reader.returncode == 0
    assert project.query("PRAGMA integrity_check") == [("ok",)]
    assert project.query_scalar("SELECT count(*) FROM people") == 20 * commit_count
    return commit_count


def test_commits_beside_a_reader_leave_the_file_intact(project):
    commit_beside_a_reader(project, range(60))


def test_an_atomic_write_is_synced_before_the_rename(tmp_path, monkeypatch):
    path, existed_at_sync = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda _: existed_at_sync.append(path.exists()))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("content")
    assert existed_at_sync == [False, True]


def test_backup_pruning_keeps_other_files(project):
    (directory := backups.get_backup_directory(project.path)).mkdir()
    paths = [directory / f"2020 notes of the study {index}.backup" for index in range(3)]
    for path in paths:
        path.write_text("notes")
    EditHistory(project).apply_edit(Edit("add", (), (Person(source_id=1, person_id=-1),)))
    backups.create_backup(project)
    assert all(path.exists() for path in paths)


def test_evaluate_leaves_another_models_analysis_unchanged(tmp_path):
    path = shutil.copy(RELEASED_PROJECT, tmp_path / "study.eyeline")
    shutil.copy(eyeline_resources.DEMO, tmp_path)
    with Project.open(path, "write") as project:
        project.query("UPDATE analyses SET model = 'another'")
        PredictionStore(project, 1).invalidate_frames(60, 60)
    expected = path.read_bytes()
    write_gaze360_dataset(tmp_path / "gaze360", 2)
    evaluation = eyeline.evaluate(project=path, datasets={"gaze360": tmp_path / "gaze360"})
    assert evaluation.laeo.pairs == 1
    assert path.read_bytes() == expected


@pytest.fixture
def study(tmp_path):
    """A project with an analysis of frames 48 to 71, and a verdict of yes on frames 56 to 64."""
    path = shutil.copy(RELEASED_PROJECT, tmp_path / "clip.eyeline")
    shutil.copy(eyeline_resources.DEMO, tmp_path)
    with Project.open(path, "write", lock=False) as project:
        for table in ("opinions", "decisions", "state"):
            project.query(f"DELETE FROM {table}")
        yield project


def code_copy(path, answer):
    shutil.copy(eyeline_resources.DEMO, path.parent)
    with Project.open(path, "write") as copy:
        relink_moved_project(copy)
        annotate_spans(copy, (-1, -3), (56, 64, answer))
    return path


def merge_copies(project, *paths):
    merge_projects(project.path, paths, StrictReporter())
    return sorted(
        (opinion.reviewer, opinion.answer) for opinion in load_annotations(project, MergedVerdict)
    )


def copy_project(project, directory):
    directory.mkdir(exist_ok=True)
    (path := directory / project.path.name).unlink(missing_ok=True)
    project.copy_to(path)
    return path


def test_copies_with_one_file_name_are_different_reviewers(study, tmp_path):
    first = code_copy(copy_project(study, tmp_path / "Bo"), "no")
    second = code_copy(copy_project(study, tmp_path / "Cy"), "yes")
    for _ in range(2):
        assert merge_copies(study, first, second) == [("Bo/clip", "no"), ("Cy/clip", "yes")]
    rows = [row for row in eyeline.agreement(study.path) if row.unit == "frames"]
    assert sorted(row.agreement for row in rows) == [0, 0, 1]
    moved = code_copy(first.rename(tmp_path / "Cy/renamed.eyeline"), "unsure")
    assert merge_copies(study, moved) == [("Bo/clip", "unsure"), ("Cy/clip", "yes")]


def test_copies_that_arrive_at_one_path_are_different_reviewers(study, tmp_path):
    merge_copies(study, code_copy(copy_project(study, tmp_path / "inbox"), "no"))
    opinions = merge_copies(study, code_copy(copy_project(study, tmp_path / "inbox"), "yes"))
    assert opinions == [("clip (2)", "yes"), ("inbox/clip", "no")]


def test_a_duplicated_share_replaces_no_opinions(study, tmp_path):
    create_reviewer_copy(study, first := tmp_path / "a/bo.eyeline", "Bo", [1], False)
    second = shutil.copy(first, tmp_path / "a/cy.eyeline")
    opinions = merge_copies(study, code_copy(first, "no"), code_copy(second, "yes"))
    assert opinions == [("Bo", "no"), ("a/Bo", "yes")]


def test_a_since_changed_verdict_in_a_plain_copy_is_no_opinion(study, tmp_path):
    path = copy_project(study, tmp_path / "Bo")
    annotate_spans(study, (-1, -3), (56, 64, "no"))
    assert merge_copies(study, path) == []
