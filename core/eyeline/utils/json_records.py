"""JSON serialization of dataclasses under explicit stored keys.

A serialized dataclass declares `STORED_KEYS`, which maps every field name to its JSON key, so
renaming a field cannot change a user's files.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from eyeline.utils.files import write_atomically


def map_stored_keys(*unchanged_names: str, **keys_by_name: str) -> dict[str, str]:
    """Build a name-to-key mapping. Each of `unchanged_names` is its own key."""
    return {name: name for name in unchanged_names} | keys_by_name


def to_stored_value(value: Any) -> Any:
    """Recursively replace the dataclasses in `value` by dictionaries with their stored keys."""
    if is_dataclass(value):
        keys = vars(type(value))["STORED_KEYS"]
        return {keys[f.name]: to_stored_value(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, dict):
        return {key: to_stored_value(item) for key, item in value.items()}
    return [to_stored_value(item) for item in value] if isinstance(value, list) else value


def from_stored_dict[T](record_type: type[T], stored: Mapping[str, Any]) -> T:
    """Construct `record_type` from `stored`, without recursion. Absent keys keep their defaults."""
    keys = vars(record_type)["STORED_KEYS"]
    return record_type(**{name: stored[key] for name, key in keys.items() if key in stored})


def write_json(path: Path, value: Any) -> None:
    """Write `to_stored_value(value)` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(to_stored_value(value), indent=1), encoding="utf-8")
