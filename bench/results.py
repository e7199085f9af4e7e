# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Loads the results of one test bed, for the report and the plot."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple

# Tables and plots list the contenders in this order.
CONTENDERS = {
    "raw": "libibverbs",
    "raw-single": "libibverbs with single receives",
    "raw-wr": "libibverbs with `ibv_wr_*`",
    "verbs": "verbs",
    "ofi_sl": "ofi_sl",
    "pool": "ofi_sl with a pool",
    "rxm": "verbs;ofi_rxm",
    "rdm": "ofi_sl RDM",
    "ucx": "UCX",
}

# profile.awk divides an instruction count among these metrics.
LAYERS = {
    "in-program": "program",
    "in-library": "libfabric or UCX",
    "in-ofi_sl": "ofi_sl",
    "in-driver": "driver",
}


class Run(NamedTuple):
    """One contender, measured at one point of a section (see plan.c)."""

    section: str
    point: str
    contender: str


class Results:
    """Holds lines of the form "SECTION POINT CONTENDER METRIC VALUE".

    The metric "ns" has one line for each turn of a timed run.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self._values: dict[tuple[Run, str], list[float]] = {}
        for number, line in enumerate(lines, 1):
            try:
                section, point, contender, metric, text = line.split()
                value = float(text)
            except ValueError:
                raise ValueError(
                    f"line {number} is not a result: {line.strip()}"
                ) from None
            run = Run(section, point, contender)
            self._values.setdefault((run, metric), []).append(value)

    @classmethod
    def load(cls, path: str) -> "Results":
        """Reads a file, or exits with a message that says what is wrong."""
        try:
            with open(path, encoding="utf-8") as file:
                return cls(file)
        except OSError as error:
            raise SystemExit(f"{path}: {error.strerror}") from None
        except ValueError as error:
            raise SystemExit(f"{path}: {error}") from None

    def points(self, section: str) -> list[str]:
        """Returns a section's points, in the order of their first lines."""
        return list(dict.fromkeys(
            run.point for run, _ in self._values if run.section == section))

    def get(self, run: Run, metric: str) -> float | None:
        """Returns the metric's value, or None if it was not measured."""
        values = self._values.get((run, metric))
        return values[0] if values else None

    def instructions(self, run: Run) -> float | None:
        """Returns the instructions for one message, completion or read."""
        return self.get(run, "instructions")

    def speed_quartiles(self, run: Run, base: Run) -> list[float] | None:
        """Returns the quartiles of how many times as fast as base run was.

        Each turn is compared with the same turn of base, because both met
        the same load on the machine. Returns None unless both were timed.
        """
        turns = zip(self._values.get((run, "ns"), []),
                    self._values.get((base, "ns"), []))
        ratios = [base_ns / ns for ns, base_ns in turns]
        if len(ratios) < 2:
            return None
        return statistics.quantiles(ratios, method="inclusive")

    def message_runs(self) -> dict[str, Run]:
        """Returns the counted runs of 8-byte messages, by their titles."""
        return {
            title + suffix: run
            for point, suffix in (("send", ""), ("more", ", chained"))
            for contender, title in CONTENDERS.items()
            if self.instructions(run := Run("message", point, contender))
            # With both queues chained, it is the same program as "raw".
            and (point, contender) != ("more", "raw-single")
        }
