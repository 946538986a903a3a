"""Streaming writer of heads.csv and pairs.csv."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eyeline.errors import wrap_os_errors
from eyeline.formats.csv_writer import escape_path_cell, open_csv_writer
from eyeline.structures.head_rows import HEAD_COLUMNS, head_to_row
from eyeline.structures.scene import Scene

KEY_COLUMNS = ("source", "frame", "time_s")
TABLE_HEADERS = {
    "heads.csv": (*KEY_COLUMNS, *HEAD_COLUMNS),
    "pairs.csv": (*KEY_COLUMNS, "track_a", "track_b", "laeo"),
}


def has_table_header(path: Path) -> bool:
    """Return whether `path` starts with the header in TABLE_HEADERS for its file name."""
    header = f"{','.join(TABLE_HEADERS[path.name])}\r\n".encode()
    with wrap_os_errors(path), path.open("rb") as file:
        return file.read(len(header)) == header


@contextmanager
def open_scene_tables(directory: Path) -> Iterator[Callable[[Scene], None]]:
    with (
        open_csv_writer(directory / "pairs.csv", TABLE_HEADERS["pairs.csv"]) as write_pairs,
        open_csv_writer(directory / "heads.csv", TABLE_HEADERS["heads.csv"]) as write_heads,
    ):

        def write_scene(scene: Scene) -> None:
            key_cells = escape_path_cell(scene.source), scene.frame, scene.time_s
            write_heads((*key_cells, *head_to_row(head)) for head in scene.heads)
            write_pairs((*key_cells, pair.track_a, pair.track_b, pair.laeo) for pair in scene.pairs)

        yield write_scene
