"""`eyeline doctor`. Each check runs in its own process, which a faulty driver may abort."""

import os
import platform
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import typer

import eyeline_resources
from eyeline.errors import EyelineError
from eyeline.utils.process import WorkerDiedError, WorkerProcess

PROBE_TIMEOUT_S = 120
DECODERS = {"H.264": "h264", "H.265": "hevc", "VP9": "vp9", "AV1": "libdav1d", "AAC": "aac"}


class DiagnosticCheck(NamedTuple):
    name: str
    probe: Callable[[], str]  # returns a description, or raises
    remediation: str
    required: bool = False  # whether a failure makes Eyeline unusable


def _check_display() -> str:
    from PySide6.QtWidgets import QApplication

    application = QApplication(["eyeline"])
    if application.platformName() in ("offscreen", "minimal"):
        raise RuntimeError(f"Qt is set to draw {application.platformName()}")
    size = application.primaryScreen().size()
    return f"{application.platformName()}, {size.width()}x{size.height()}"


def _check_opengl() -> str:
    from PySide6.QtWidgets import QApplication

    application = QApplication(["eyeline"])
    from eyeline_app.views.scene3d.pane import has_opengl

    if not has_opengl():
        raise RuntimeError(f"no OpenGL 2 on {application.platformName()}")
    import eyeline_app.views.scene3d.canvas  # noqa: F401 (it loads the system's library)

    return "the 3D pane can be shown"


def _check_audio() -> str:
    from PySide6.QtCore import QCoreApplication
    from PySide6.QtMultimedia import QMediaDevices

    _ = QCoreApplication(["eyeline"])
    if not (outputs := QMediaDevices.audioOutputs()):
        raise RuntimeError("no output is found")
    return outputs[0].description()


def _check_models() -> str:
    from eyeline.analysis.analyzer import AnalysisRequest
    from eyeline.jobs.analysis_driver import AnalysisDriver
    from eyeline.media.discovery import open_source
    from eyeline.models.specs import ModelPaths

    driver, source = AnalysisDriver.load(ModelPaths(), "auto"), open_source(eyeline_resources.DEMO)
    _, device_name = driver.wait_until_ready()
    start_time = time.monotonic()
    head_counts = {len(scene.heads) for scene in driver.iter_scenes(source, AnalysisRequest(0, 50))}
    if head_counts != {3}:
        raise RuntimeError(f"the demo's three heads were not found on {device_name}")
    return f"{50 / (time.monotonic() - start_time):.0f} frames/s on {device_name}"


def _check_device() -> str:
    from eyeline.models.runtime.devices import get_device_name, select_device

    device = select_device()
    if device.type == "cpu" and shutil.which("nvidia-smi"):
        raise RuntimeError(
            f"an NVIDIA driver is installed, but torch {version('torch')} uses no GPU"
        )
    return f"{get_device_name(device)}, torch {version('torch')}"


def _check_cameras() -> str:
    from eyeline.media.camera_capture import list_cameras, open_frame_stream

    descriptions, errors = [], []
    for camera_id, name in list_cameras().items():
        try:
            with closing(open_frame_stream(camera_id)) as capture:
                descriptions.append(
                    "{}: {}, {}x{}".format(camera_id, name, *next(capture).shape[1::-1])
                )
        except EyelineError as error:
            errors.append(str(error))
    if not descriptions:
        raise RuntimeError(errors[0] if errors else "none is found")
    return "; ".join(descriptions)


def _check_codecs() -> str:
    import av
    import numpy as np

    from eyeline.media.discovery import read_image
    from eyeline.media.video_writer import open_video_writer

    if missing_codecs := [
        name for name, codec in DECODERS.items() if codec not in av.codecs_available
    ]:
        raise RuntimeError(f"FFmpeg lacks {', '.join(missing_codecs)}")
    with tempfile.TemporaryDirectory() as temp_directory:
        with open_video_writer(
            path := Path(temp_directory, "probe.mp4"), 64, 64, 25
        ) as write_frame:
            write_frame(np.zeros((64, 64, 3), np.uint8), 0)
        read_image(path)
    return f"reads {', '.join(DECODERS)}; writes H.264"


def _select_by_platform(linux_text: str, default_text: str) -> str:
    return linux_text if sys.platform == "linux" else default_text


CHECKS = (
    DiagnosticCheck(
        "Display",
        _check_display,
        _select_by_platform(
            "Use a desktop or `ssh -X`, and install libxcb-cursor0 and libegl1.", "Use a desktop."
        )
        + " The commands work without one.",
    ),
    DiagnosticCheck(
        "OpenGL",
        _check_opengl,
        _select_by_platform(
            "With a display, install libgl1 and libgl1-mesa-dri.", "Update the graphics driver."
        )
        + " Only the 3D pane needs it.",
    ),
    DiagnosticCheck(
        "Sound",
        _check_audio,
        _select_by_platform("Install libpulse0, libva-drm2 and libva-x11-2, and connect", "Connect")
        + " an output. Videos play without it.",
    ),
    DiagnosticCheck(
        "Device", _check_device, "Install torch's CUDA build, as pytorch.org/get-started shows."
    ),
    DiagnosticCheck("Models", _check_models, "Install Eyeline again, or try --device cpu.", True),
    DiagnosticCheck(
        "Cameras",
        _check_cameras,
        "Plug one in, close other programs that use it, and "
        + _select_by_platform("join the group 'video'.", "allow it in the privacy settings."),
    ),
    DiagnosticCheck(
        "Codecs", _check_codecs, "Run `pip install --force-reinstall --only-binary av av`.", True
    ),
)


def _call_probe(probe: Callable[[], str]) -> tuple[bool, str]:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # silences native libraries
    try:
        return True, probe()
    except Exception as error:
        return False, str(error).partition("\n")[0]


def _run_probe(probe: Callable[[], str]) -> tuple[bool, str]:
    """Return whether `probe` succeeds in a worker process, and its result or error message."""
    with closing(WorkerProcess("probe")) as worker:
        try:
            return worker.call(partial(_call_probe, probe), PROBE_TIMEOUT_S)
        except WorkerDiedError:
            return False, "initialization aborted the process"
        except TimeoutError:
            return False, f"no response within {PROBE_TIMEOUT_S} s"


def run_diagnostics() -> None:
    """Check the display, OpenGL, device, cameras and codecs, and show how to fix each."""
    from eyeline_app.utils.exception_hook import get_log_path

    print(
        f"Eyeline {version('eyeline')}, Python {platform.python_version()}, {platform.platform()}"
    )
    usable = True
    for check in CHECKS:
        passed, detail = _run_probe(check.probe)
        print(f"{'ok' if passed else 'PROBLEM':8} {check.name:8} {detail}", flush=True)
        if not passed:
            print(f"{'':17} {check.remediation}")
        usable &= passed or not check.required
    print(f"Unexpected errors are logged in {get_log_path()}")
    raise typer.Exit(0 if usable else 1)
