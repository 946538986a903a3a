"""`eyeline [PATH...]`, which opens the window."""

import gc
import os
import signal
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eyeline_app.cli.console import print_error, wrap_qt_import_errors
from eyeline_app.cli.options import (
    DeviceOption,
    GazeTargetModelOption,
    ModelOption,
    parse_model_paths,
)

if TYPE_CHECKING:
    from eyeline.models.specs import ModelPaths
    from eyeline_app.window.main_window import MainWindow

HEADLESS_HINT = "`eyeline analyze INPUT --out DIR` works without one"


def open_window(
    paths: Annotated[
        list[str] | None,
        typer.Argument(description="A project, or videos, images and directories."),
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(
            "--camera", metavar="[N|FILE]", description="Show a camera, or replay a file."
        ),
    ] = None,
    model: ModelOption = None,
    gaze_target_model: GazeTargetModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Open the window. This is the default command."""
    from eyeline_app.utils.exception_hook import install_exception_hooks

    model_paths = parse_model_paths(model, gaze_target_model)
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, display_variables)):
        print_error(f"no display to open the window on; {HEADLESS_HINT}")
        raise typer.Exit(1)
    application = _create_application()
    window = create_window(application, model_paths, device)
    session = window.session
    install_exception_hooks(session.notifier.show_error)
    if camera is not None:
        session.open_camera(camera)
    session.open(paths or [], show=camera is None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # every edit is committed already
    raise typer.Exit(application.exec())


def create_window(application: Any, model_paths: ModelPaths, device: str) -> MainWindow:
    from pyqtgraph.util.garbage_collector import GarbageCollector

    from eyeline_app.controllers.session import Session
    from eyeline_app.widgets.theme import apply_theme
    from eyeline_app.window.main_window import MainWindow

    application.setOrganizationName("Eyeline")
    application.setApplicationName("Eyeline")
    apply_theme(application)
    window = MainWindow(Session(model_paths, device))
    window.show()
    window.activateWindow()
    gc.freeze()  # excludes the libraries' objects from collections, which would stall the UI
    # Qt crashes if one of its objects is collected on another thread.
    application.collector = GarbageCollector(interval=0.25)
    return window


def _create_application() -> Any:
    """Create the QApplication, converting Qt's abort on an unusable display to an error line."""
    with wrap_qt_import_errors():
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication

    def handle_qt_message(message_type: QtMsgType, _context: object, _text: str) -> None:
        if message_type == QtMsgType.QtFatalMsg:
            print_error(
                f"no usable display (on Linux, Qt also needs libxcb-cursor0); {HEADLESS_HINT}"
            )
            os._exit(1)

    qInstallMessageHandler(handle_qt_message)
    application = QApplication(["eyeline"])
    qInstallMessageHandler(None)
    return application
