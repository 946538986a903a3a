"""Qt fixtures. Only the tests in this directory create a QApplication."""

import gc
import importlib
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from PySide6.QtCore import QSettings, QStandardPaths

from eyeline_app.widgets.theme import apply_theme
from support.window_driver import WindowDriver

APPLICATION_THREAD_NAMES = {"player", "analysis", "clips", "camera", "recording"}
XVFB_COMMAND = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]

# Importing Triton after Mesa has loaded its own LLVM crashes the process, and a later test may
# import it through transformers or torch._dynamo. The opposite order is safe.
with suppress(ImportError):
    importlib.import_module("triton")


@pytest.fixture(scope="session")
def qapp_args(pytestconfig):
    """Select the Qt platform for pytest-qt: an Xvfb display if available, else offscreen."""
    if sys.platform == "linux" and shutil.which("Xvfb"):
        server = subprocess.Popen(XVFB_COMMAND, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        pytestconfig.add_cleanup(server.terminate)
        os.environ["DISPLAY"] = f":{int(server.stdout.readline())}"
        os.environ.setdefault("QT_QPA_PLATFORM", "xcb")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    return ["eyeline-tests"]


@pytest.fixture
def open_window(qtbot, qapp, tmp_path, monkeypatch):
    """A function that opens paths in a new window with isolated settings and returns its driver."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(
        QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / ".settings")
    )
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _: str(tmp_path / ".data"))
    qapp.setOrganizationName("Eyeline tests")
    apply_theme(qapp)
    gc.disable()  # as in the application, Qt objects are collected only on the UI thread
    drivers = []

    def create_driver(*paths):
        drivers.append(WindowDriver(qtbot, *paths))
        return drivers[-1]

    yield create_driver
    for driver in drivers:
        driver.session.close()
    assert not multiprocessing.active_children()
    qtbot.waitUntil(
        lambda: not APPLICATION_THREAD_NAMES & {thread.name for thread in threading.enumerate()}
    )
    drivers.clear()
    gc.collect()
    gc.enable()
