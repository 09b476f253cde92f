"""A DuckDB connection that stays on this machine, and the quoting of text for it."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

import duckdb


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database that loads no extension, so that it has no way to reach a URL."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,  # or memory grows with the files read
            # It would hoist the slow branches of CASE and run them on every row.
            "disabled_optimizers": "common_subexpressions",
            "temp_directory": str(scratch / "spill"),
        }
    )
    connection.execute("SET enable_progress_bar = false")  # it would write to standard output
    return connection


def quoted(text: str) -> str:
    """`text` as an SQL string. Columns are known by position, so no name is ever an identifier."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def listed(texts: Iterable[str]) -> str:
    """`texts` as an SQL list of strings."""
    return "[" + ", ".join(map(quoted, texts)) + "]"


def file_list(paths: Iterable[Path]) -> str:
    """`paths` for SQL, where they would otherwise be patterns, and are UTF-8 in any locale."""
    return listed(glob.escape(os.fsencode(path.absolute()).decode()) for path in paths)
