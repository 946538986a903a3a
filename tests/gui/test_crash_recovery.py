"""Edits survive SIGKILL. The 100 windows start from a fork server to avoid import time."""

import multiprocessing
import os
import random
import signal
import sys
import time

import pytest
from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from eyeline.storage.annotations import load_annotations
from eyeline.storage.project import Project
from eyeline.structures.annotations import PoseCorrection, Verdict
from eyeline_app.controllers.session import Session
from eyeline_app.window.main_window import MainWindow
from support.cli import run_cli
from support.exchange import import_ava
from support.window_driver import Key

EDIT_KEYS = (Key.Key_1, Key.Key_2, Key.Key_3, Key.Key_0, Key.Key_B, Key.Key_K)


def edit_until_killed(path, pipe, seed):
    """Send each edit to `pipe` before it is stored, and None once it is acknowledged."""
    os.setpgrp()
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(path.parent))
    application, session, rng = (
        QApplication(["", "-platform", "offscreen"]),
        Session(),
        random.Random(seed),
    )
    window = MainWindow(session)
    window.show()
    session.open_project(path)
    apply_to_history = session.history.apply_edit
    session.history.apply_edit = lambda edit: (pipe.send(edit), apply_to_history(edit))
    session.edited.connect(lambda: pipe.send(None))
    session.open_queue()
    window.editor_page.toggle_pose_editor()
    while multiprocessing.parent_process().is_alive():
        application.processEvents()
        if session.queue_controller.painted_positions:
            QTest.keyClick(window, rng.choice(EDIT_KEYS))
            session.queue_controller.set_position(rng.randrange(9))


def apply_edit(annotations, edit):
    remaining = {
        key: annotation for key, annotation in annotations.items() if annotation not in edit.removed
    }
    return remaining | {annotation.id: annotation for annotation in edit.added}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and process groups")
def test_sigkill_preserves_acknowledged_edits(ava_directory):
    path, rng = ava_directory / "p.eyeline", random.Random(0)
    import_ava(
        path,
        [ava_directory / "labels.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
    )
    assert run_cli("prepare", path).returncode == 0
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "eyeline_app.window.main_window"])
    stored, all_stored_ids = {}, set()
    for seed in range(100):
        parent_connection, child_connection = context.Pipe(duplex=False)
        process = context.Process(target=edit_until_killed, args=(path, child_connection, seed))
        process.start()
        child_connection.close()
        assert parent_connection.poll(60)
        time.sleep(rng.uniform(0, 0.1) ** rng.choice([1, 2]))  # often in the middle of a commit
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
        acknowledged = in_flight = stored
        with pytest.raises(EOFError):
            while True:
                edit = parent_connection.recv()
                acknowledged, in_flight = (
                    (acknowledged, apply_edit(acknowledged, edit))
                    if edit
                    else (in_flight, in_flight)
                )
        with Project.open(path, "write", lock=False) as project:
            assert project.query_scalar("PRAGMA integrity_check") == "ok"
            stored = {
                record.id: record
                for annotation_type in (Verdict, PoseCorrection)
                for record in load_annotations(project, annotation_type)
            }
        assert stored in (acknowledged, in_flight)
        all_stored_ids |= stored.keys()
    assert len(all_stored_ids) > 5
