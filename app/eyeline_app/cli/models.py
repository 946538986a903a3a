"""`eyeline models` and `eyeline adopt`."""

from pathlib import Path
from typing import Annotated

import typer

from eyeline_app.cli.console import display_progress, print_table
from eyeline_app.cli.options import ProjectOption


def list_models(
    download_names: Annotated[
        list[str] | None,
        typer.Option(
            "--download", metavar="NAME", description="Download a model and its backbone first."
        ),
    ] = None,
) -> None:
    """List the installed and downloadable models, with their licence and origin."""
    from eyeline.models import registry

    for name in download_names or ():
        with display_progress() as reporter:
            typer.echo(f"{name} is in {registry.download_model(name, reporter)}")
    print_table(registry.TABLE_HEADERS, (entry.to_row() for entry in registry.list_models()))
    directory = registry.get_models_directory()
    typer.echo(f"Files in {directory} are listed here, and can be given by name.")


def adopt_model(
    project_path: ProjectOption,
    model_path: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL", description="A gaze, gaze target or head model."),
    ] = None,
    revert: Annotated[
        bool, typer.Option("--back", description="Revert to the previous model.")
    ] = False,
) -> None:
    """Set a project's model. Its sources are then analysed again; annotations are kept."""
    from eyeline.models.specs import ModelTask
    from eyeline.storage import project_models
    from eyeline.storage.backups import open_for_update

    if bool(model_path) == revert:
        raise typer.BadParameter("give either a model file or --back")
    with open_for_update(project_path) as project:
        task = project_models.adopt_model(project, model_path) if model_path else ModelTask.GAZE
        if revert:
            project_models.revert_gaze_model(project)
        model_name = ["", *project_models.list_adopted_models(project, task)][-1]
        typer.echo(f"{project_path} now uses {model_name or 'the embedded model'}")
