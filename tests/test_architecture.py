"""Structural rules that import-linter cannot express."""

import ast
import re

import pytest

from support.paths import CHECKOUT_DIRECTORY

STORAGE_DIRECTORY = CHECKOUT_DIRECTORY / "core/eyeline/storage"
SQL_PATTERN = re.compile(
    r"\b(SELECT|(INSERT|REPLACE) INTO|DELETE FROM|UPDATE \w+ SET|CREATE TABLE|PRAGMA|WHERE)\b"
)


def find_sql_usages(source):
    """Line numbers of SQL text, imports of sqlite3, and direct uses of a project's connection."""

    def is_sql_usage(node):
        match node:
            case ast.Constant(str(text)):
                return bool(SQL_PATTERN.search(text))
            case ast.alias("sqlite3") | ast.ImportFrom("sqlite3"):
                return True
            case ast.Attribute(value, "query" | "query_scalar"):
                return ast.unparse(value).endswith(("project", "copy"))
            case ast.With(items):
                bound = (item.context_expr for item in items if item.optional_vars)
                return any(ast.unparse(call).endswith(".transaction()") for call in bound)
        return False

    return [node.lineno for node in ast.walk(ast.parse(source)) if is_sql_usage(node)]


@pytest.mark.parametrize(
    "source",
    [
        'statement = f"SELECT {column} FROM heads"',
        "import sqlite3",
        "self._project.query(statement)",
        "with project.transaction() as connection: pass",
    ],
)
def test_sql_usage_is_detected(source):
    assert find_sql_usages(source) == [1]


def test_only_storage_contains_sql():
    paths = [*CHECKOUT_DIRECTORY.glob("core/**/*.py"), *CHECKOUT_DIRECTORY.glob("app/**/*.py")]
    paths_with_sql = [path for path in paths if find_sql_usages(path.read_bytes())]
    assert {path.parent for path in paths_with_sql} == {STORAGE_DIRECTORY}, paths_with_sql
