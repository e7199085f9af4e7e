#!/usr/bin/python3 -B
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Checks that the provider's folders depend on each other in one direction.

A folder may include headers only from itself and from lower rows. Outside
rxm/, rdm/, init/ and hook/, only comments and strings may mention rxm.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. docs/architecture.md says what each folder is for.
ROWS = [
    ["base"],
    ["queue", "path", "diag", "verbs"],
    ["health"],
    ["fid"],
    ["conn"],
    ["msg", "dgram", "rdm"],
    ["rxm"],
    ["init"],
    ["hook"],
]
ROW_OF = {folder: row for row, names in enumerate(ROWS, 1) for folder in names}
MAY_NAME_RXM = {"rxm", "rdm", "init", "hook"}

# Comments and literals are matched so that nothing inside them is.
TOKEN = re.compile(
    r"""
      /\*.*?\*/ | //[^\n]*
    | \#[ \t]*include[ \t]*["<](?P<header>[^">\n]+)[">]
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | (?P<identifier>\w+)
    """,
    re.DOTALL | re.VERBOSE,
)


def header_folder(root: Path, file: Path, header: str) -> str | None:
    """Returns the top folder that holds a header, if it is the provider's."""
    for start in (file.parent, root):
        path = (start / header).resolve()
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root).parts[0]
    return None


def check_file(root: Path, file: Path) -> Iterator[tuple[int, str]]:
    """Yields the line number and the description of each violation."""
    folder = file.relative_to(root).parts[0]
    if folder not in ROW_OF:
        yield 1, f"{folder} is in no row of {Path(__file__).name}"
        return

    text = file.read_text(encoding="utf-8", errors="replace")
    for token in TOKEN.finditer(text):
        header = token["header"]
        name = header or token["identifier"] or ""
        used = header_folder(root, file, header) if header else None
        if used and used != folder and ROW_OF.get(used, 0) >= ROW_OF[folder]:
            problem = (f"{folder}/ (row {ROW_OF[folder]}) may not include "
                       f"{header} (row {ROW_OF[used]})")
        elif "rxm" in name.lower() and folder not in MAY_NAME_RXM:
            problem = f"{folder}/ may not mention rxm: {name}"
        else:
            continue
        yield text.count("\n", 0, token.start()) + 1, problem


def main() -> int:
    """Prints every violation, and returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path,
        default=Path(__file__).resolve().parents[1] / "prov/verbs_sl/src",
        help="the provider's sources (default: prov/verbs_sl/src)")
    root = parser.parse_args().folder.resolve()
    files = sorted(root.rglob("*.[ch]"))
    if not files:
        parser.error(f"{root} has no C files")

    status = 0
    for file in files:
        for line, problem in check_file(root, file):
            print(f"{file}:{line}: {problem}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
