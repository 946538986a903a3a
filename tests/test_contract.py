"""Names that users' scripts and files depend on, collected through public interfaces only.

`released/contract.json` holds those of the last release. Names may be added, but none may go.
"""

import dataclasses
import inspect
import json
import re
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from defusedxml import ElementTree
from safetensors import safe_open

import eyeline
import eyeline.analysis.attention
import eyeline_resources

RELEASED = Path(__file__).parent / "released"
CSV_EXPORTS = ("csv", "frames", "summary", "agreement", "labels", "fits")


@pytest.fixture
def run_cli(capsys, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 400)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["eyeline", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            runpy.run_module("eyeline_app", run_name="__main__")
        output = capsys.readouterr()
        assert not exit_info.value.code, output.err
        return output.out

    return run_command


def list_key_paths(value, prefix=""):
    """Dotted paths of all keys in nested JSON values."""
    if isinstance(value, list):
        return sorted({path for item in value for path in list_key_paths(item, prefix)})
    if not isinstance(value, dict):
        return []
    paths = [prefix + key for key in value]
    for key, item in value.items():
        paths += list_key_paths(item, f"{prefix}{key}.") if key != "trained_on" else []
    return sorted(paths)


def collect_commands(run_cli):
    names = {}
    for command in re.findall(r"^│ ([a-z][\w-]+)  ", run_cli("--help"), re.MULTILINE):
        help_text = run_cli(command, "--help")
        choices = "|".join(re.findall(r"<([\w-]+(?:\|[\w-]+)+)>", help_text)).split("|")
        flags = re.findall(r"(?<=\s)--[a-z][\w-]*(?=  )", help_text)
        names[f"command {command}"] = sorted({*flags, *choices} - {""})
    return names


def collect_tables(run_cli, project, directory):
    for format_name in CSV_EXPORTS:
        run_cli("export", format_name, directory / f"{format_name}.csv", "--project", project)
    options = "--project", project, "--source", eyeline_resources.DEMO.name
    run_cli("export", "elan", directory / "pairs.eaf", *options)
    with av.open(eyeline_resources.DEMO) as container:
        next(container.decode(video=0)).to_image().save(directory / "frame.png")
    run_cli("analyze", directory / "frame.png", "--out", directory)
    properties = ElementTree.parse(directory / "pairs.eaf").iter("PROPERTY")
    return {"ELAN properties": sorted(element.get("NAME") for element in properties)} | {
        f"header {path.name}": path.read_text("utf-8").splitlines()[0].split(",")
        for path in sorted(directory.glob("*.csv"))
    }


def collect_schema(project):
    with closing(sqlite3.connect(project)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        query = "SELECT stretch FROM items WHERE stretch IS NOT NULL"
        segments = [json.loads(text) for (text,) in connection.execute(query)]
        return {"keys items.stretch": sorted({key for segment in segments for key in segment})} | {
            f"table {table}": [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            for (table,) in tables.fetchall()
        }


def collect_run(run_cli, project, directory):
    run_cli("train", project, "--out", directory, "--steps", 1, "--batch", 1)
    run_cli("evaluate", "--project", project, "--out", directory)
    log = [json.loads(line) for line in (directory / "log.jsonl").read_bytes().splitlines()]
    names = {"run directory": sorted(path.name for path in directory.glob("[!.]*"))}
    names["keys log.jsonl"] = list_key_paths(log)
    for path in sorted(directory.glob("*.json")):
        names[f"keys {path.name}"] = list_key_paths(json.loads(path.read_bytes()))
    with safe_open(directory / "model.safetensors", "np") as model:
        names["keys model metadata"] = list_key_paths(json.loads(model.metadata()["eyeline"]))
        names["state_dict head network"] = sorted(model.keys())
    with np.load(eyeline_resources.DEMO.with_name("general.npz")) as arrays:
        names["arrays general.npz"] = sorted(arrays)
    return names


def collect_python_names(project, image):
    (scene,) = eyeline.analyze(image)
    results = [scene, scene.camera, scene.heads[0], scene.pairs[0]]
    results += [eyeline.summary(project)[0], eyeline.agreement(project)[0]]
    labels = ("scene", "camera", "head", "pair", "summary", "agreement")
    functions = [eyeline.analyze, eyeline.train, eyeline.evaluate, eyeline.summary]
    functions += [eyeline.agreement, eyeline.analysis.attention.heatmaps]
    names = {"exports eyeline": sorted(eyeline.__all__)}
    for label, result in zip(labels, results, strict=True):
        names[f"fields {label}"] = [field.name for field in dataclasses.fields(result)]
    for function in functions:
        names[f"parameters {function.__name__}"] = list(inspect.signature(function).parameters)
    return names


def collect_contract(run_cli, directory):
    project = Path(shutil.copy(RELEASED / "version2.eyeline", directory))
    shutil.copy(eyeline_resources.DEMO, directory)
    return (
        collect_commands(run_cli)
        | collect_tables(run_cli, project, directory)
        | collect_run(run_cli, project, directory / "run")
        | collect_schema(project)
        | collect_python_names(project, directory / "frame.png")
    )


def test_released_names_still_exist(run_cli, tmp_path):
    actual = collect_contract(run_cli, tmp_path)
    for subject, expected in json.loads((RELEASED / "contract.json").read_bytes()).items():
        if subject.startswith(("header", "table")):
            assert actual[subject][: len(expected)] == expected, subject
        else:
            assert set(actual[subject]) >= set(expected), subject
