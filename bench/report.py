#!/usr/bin/python3 -B
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Prints the results of one test bed as Markdown tables."""

import argparse
from collections.abc import Iterator

from results import CONTENDERS, LAYERS, Results, Run

# Each section has a heading, and a name for what its points vary. The overhead
# section has tables of its own.
SECTIONS = {
    "message": ("8-byte messages", ""),
    "tagged": ("Tagged 8-byte messages", ""),
    "read": ("Read sizes", "entries a read"),
    "size": ("Message sizes", "bytes"),
    "latency": ("One message at a time", "bytes"),
    "threading": ("Threading models", "model"),
    "connections": ("Connections on one CQ", "connections"),
    "idle": ("An empty read", "connections"),
    "peers": ("An empty read of an RDM endpoint's CQ", "peers"),
}

# A point that is missing here is printed under its own name.
POINT_TITLES = {
    ("message", "send"): "a message",
    ("message", "more"): "a chained message",
    ("message", "read-64"): "a completion, read 64 at a time",
    ("message", "read-1"): "a completion, read singly",
    ("message", "empty-64"): "an empty read of 64",
    ("message", "empty-1"): "an empty read of 1",
    ("overhead", "send"): "`fi_send`",
    ("overhead", "safe"): "`fi_send`, `FI_THREAD_SAFE`",
    ("overhead", "chained"): "sends chained with `FI_MORE`",
    ("tagged", "send"): "`fi_tsend`",
    ("tagged", "safe"): "under `FI_THREAD_SAFE`",
    ("tagged", "mpi"): "as MPI calls it",
    ("tagged", "one"): "one message at a time",
    ("tagged", "posted"): "1,000 other receives posted",
    ("tagged", "waiting"): "1,000 other messages waiting",
}

# Each of ofi_sl's points in the overhead section has a point of libibverbs as
# its baseline. libibverbs has no threading models: it always locks.
OVERHEAD_BASELINES = {"send": "send", "safe": "send", "chained": "chained"}
OVERHEAD_COLUMNS = {
    "raw-single": "`ibv_post_send`",
    "raw-wr": "`ibv_wr_*`",
}

SPEED_PAIRS = [
    ("ofi_sl", "verbs"),
    ("ofi_sl", "raw"),
    ("ofi_sl", "raw-single"),
    ("pool", "ofi_sl"),
    ("rdm", "rxm"),
    ("rdm", "ucx"),
]

DRIVER_CALLS = {
    "polls": "polls",
    "send-doorbells": "send doorbells",
    "receive-doorbells": "receive doorbells",
}


class Table:
    """A table whose rows and columns appear as their cells are filled."""

    def __init__(self, heading: str, corner: str = "") -> None:
        self.heading = heading
        self.corner = corner
        self.cells: dict[tuple[str, str], str] = {}

    def markdown(self) -> str:
        """Returns the heading and the table, or "" if it has no cells."""
        if not self.cells:
            return ""
        rows = dict.fromkeys(row for row, _ in self.cells)
        columns = dict.fromkeys(column for _, column in self.cells)
        lines = [
            f"\n### {self.heading}\n",
            f"| {self.corner} | {' | '.join(columns)} |",
            "|---|" + "--:|" * len(columns),
        ]
        for row in rows:
            cells = (self.cells.get((row, column), "") for column in columns)
            lines.append(f"| {row} | {' | '.join(cells)} |")
        return "\n".join(lines) + "\n"


def point_title(section: str, point: str) -> str:
    """Returns the name of a point's row."""
    return POINT_TITLES.get((section, point), point)


def pair_title(contender: str, base: str) -> str:
    """Returns the name of the ratio between two contenders."""
    return f"{CONTENDERS[contender]} / {CONTENDERS[base]}"


def overhead_table(results: Results) -> Table:
    """Compares ofi_sl with libibverbs that posts its receives one by one."""
    table = Table("Three ways to send 8 bytes, against libibverbs",
                  "instructions")
    if not any(results.instructions(Run("overhead", "send", contender))
               for contender in OVERHEAD_COLUMNS):
        return table
    for point, base_point in OVERHEAD_BASELINES.items():
        count = results.instructions(Run("overhead", point, "ofi_sl"))
        if not count:
            continue
        row = point_title("overhead", point)
        if stock := results.instructions(Run("overhead", point, "verbs")):
            table.cells[row, "stock verbs"] = f"{stock:.0f}"
        table.cells[row, "ofi_sl"] = f"{count:.0f}"
        for contender, column in OVERHEAD_COLUMNS.items():
            base = results.instructions(Run("overhead", base_point, contender))
            if base:
                table.cells[row, column] = f"{base:.0f}"
                table.cells[row, f"ofi_sl / {column}"] = f"{count / base:.3f}"
    return table


def overhead_layers_table(results: Results) -> Table:
    """Divides ofi_sl's counts in the overhead section among the layers."""
    table = Table("Where ofi_sl's three ways spend their instructions")
    for point in OVERHEAD_BASELINES:
        run = Run("overhead", point, "ofi_sl")
        for layer, column in LAYERS.items():
            if share := results.get(run, layer):
                row = point_title("overhead", point)
                table.cells[row, column] = f"{share:.0f}"
    return table


def tagged_table(results: Results) -> Table:
    """Compares RDM with rxm, and with UCX, which never locks here."""
    table = Table(
        "Tagged 8-byte messages, against rxm and UCX", "instructions"
    )
    for point in results.points("tagged"):
        row = point_title("tagged", point)
        ucx_point = "send" if point == "safe" else point
        counts = {
            "rxm": results.instructions(Run("tagged", point, "rxm")),
            "ucx": results.instructions(Run("tagged", ucx_point, "ucx")),
            "rdm": results.instructions(Run("tagged", point, "rdm")),
        }
        for contender, count in counts.items():
            if count:
                table.cells[row, CONTENDERS[contender]] = f"{count:.0f}"
        if counts["rdm"] and counts["ucx"]:
            ratio = counts["rdm"] / counts["ucx"]
            table.cells[row, pair_title("rdm", "ucx")] = f"{ratio:.3f}"
    return table


def message_table(results: Results, heading: str, metrics: dict[str, str],
                  decimals: int) -> Table:
    """Has a row for each way to send 8 bytes, and a column for each metric."""
    table = Table(heading)
    for row, run in results.message_runs().items():
        for metric, column in metrics.items():
            # A layer that ran no instruction has no line in the results.
            value = results.get(run, metric) or 0
            table.cells[row, column] = f"{value:.{decimals}f}"
    return table


def metric_table(results: Results, heading: str, section: str,
                 metric: str) -> Table:
    """Has a row for each point, and a column for each contender."""
    table = Table(heading, SECTIONS[section][1])
    for contender, column in CONTENDERS.items():
        for point in results.points(section):
            value = results.get(Run(section, point, contender), metric)
            if value is not None:
                row = point_title(section, point)
                table.cells[row, column] = f"{value:.0f}"
    return table


def speed_table(results: Results, section: str) -> Table:
    """Has a row for each point, and a column for each pair of contenders."""
    heading, corner = SECTIONS[section]
    table = Table(f"{heading}: speed ratio, median (quartiles)", corner)
    for contender, base in SPEED_PAIRS:
        for point in results.points(section):
            quartiles = results.speed_quartiles(
                Run(section, point, contender), Run(section, point, base))
            if quartiles:
                low, median, high = quartiles
                cell = point_title(section, point), pair_title(contender, base)
                table.cells[cell] = f"{median:.2f} ({low:.2f}-{high:.2f})"
    return table


def tables(results: Results) -> Iterator[Table]:
    """Yields every table of the report, including the empty ones."""
    yield tagged_table(results)
    yield overhead_table(results)
    yield overhead_layers_table(results)
    yield message_table(results, "Where a message's instructions go",
                        LAYERS | {"instructions": "total"}, 0)
    yield message_table(results, "Calls into the driver for a message",
                        DRIVER_CALLS, 3)
    for section, (heading, _) in SECTIONS.items():
        if section != "tagged":
            yield metric_table(results, f"{heading}: instructions", section,
                               "instructions")
        yield speed_table(results, section)
    yield metric_table(results, "Heap bytes for each added endpoint",
                       "connections", "heap")
    yield metric_table(results, "Resident bytes for each added endpoint",
                       "connections", "resident")
    yield metric_table(results, "Heap bytes for each added RDM peer",
                       "peers", "heap")
    yield metric_table(results, "Resident bytes for each added RDM peer",
                       "peers", "resident")


def report(results: Results) -> str:
    """Returns the whole report."""
    return "".join(table.markdown() for table in tables(results))


def main() -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", help="a file that bench/run -o has kept")
    arguments = parser.parse_args()
    print(report(Results.load(arguments.results)), end="")


if __name__ == "__main__":
    main()
