"""The `eyeline` command. Commands import their heavy dependencies only when they run."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from io import TextIOWrapper

import typer

from eyeline.errors import EyelineError
from eyeline_app.cli import (
    analysis,
    doctor,
    evaluation,
    exchange,
    models,
    projects,
    training,
    window,
)
from eyeline_app.cli.console import print_error

COMMANDS: dict[str, Callable[..., None]] = {
    "open": window.open_window,
    "analyze": analysis.analyze_sources,
    "prepare": analysis.prepare_project,
    "models": models.list_models,
    "import": exchange.import_files,
    "export": exchange.export_project,
    "train": training.train_model,
    "evaluate": evaluation.evaluate_model,
    "adopt": models.adopt_model,
    "share": projects.share_project,
    "merge": projects.merge_copies,
    "agreement": projects.print_agreement,
    "split-screen": projects.mark_split_screen,
    "relink": projects.relink_project,
    "restore": projects.restore_project,
    "doctor": doctor.run_diagnostics,
}

app = typer.Typer(
    help="See who looks at whom in video. Without a command, `eyeline PATH...` opens the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, TextIOWrapper):  # the console's encoding may lack some characters
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments == ["--version"]:
        typer.echo(f"eyeline {version('eyeline')}")
        return
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help"):
        arguments.insert(0, "open")
    if "--camera" in arguments:  # its value is optional, which Typer cannot express
        value_index = arguments.index("--camera") + 1
        if value_index == len(arguments) or arguments[value_index].startswith("--"):
            arguments.insert(value_index, "0")
    try:
        app(arguments, prog_name="eyeline")
    except EyelineError as error:
        print_error(error)
        sys.exit(1)
