# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Tests the benchmark's arithmetic and its plot, on made-up results."""

import io
import unittest

from plot import plot
from report import report
from results import Results

RATIOS = """\
overhead send raw-single instructions 400
overhead chained raw-single instructions 300
overhead send raw-wr instructions 250
overhead chained raw-wr instructions 200
overhead send ofi_sl instructions 500
overhead chained ofi_sl instructions 450
overhead safe ofi_sl instructions 700
"""


def rows(text: str) -> list[str]:
    """Returns the lines of the report on these results."""
    return report(Results(text.splitlines())).splitlines()


class ReportTest(unittest.TestCase):
    def test_each_ratio_has_its_own_baseline(self) -> None:
        lines = rows(RATIOS)
        for row in ("| `fi_send` | 500 | 400 | 1.250 | 250 | 2.000 |",
                    "_SAFE` | 700 | 400 | 1.750 | 250 | 2.800 |",
                    "`FI_MORE` | 450 | 300 | 1.500 | 200 | 2.250 |"):
            self.assertIn(row, "\n".join(lines))

    def test_speed_ratios_are_taken_turn_by_turn(self) -> None:
        # The turns' ratios are 4, 1, 3, 5 and 2. The medians' ratio is 5.
        turns = zip((4, 100, 300, 50, 20), (1, 100, 100, 10, 10))
        text = "".join(f"size 8 verbs ns {stock}\nsize 8 ofi_sl ns {ours}\n"
                       for stock, ours in turns)
        self.assertIn("| 8 | 3.00 (2.00-4.00) |", rows(text))

    def test_a_malformed_line_is_named(self) -> None:
        with self.assertRaisesRegex(ValueError, "line 2 .*: size 8 verbs$"):
            Results(["size 8 verbs ns 1", "size 8 verbs"])

    def test_the_plot_labels_a_bar_with_its_total(self) -> None:
        figure = plot(Results(["message send verbs instructions 945",
                               "message send verbs in-driver 945"]), "A bed")
        figure.savefig(io.BytesIO(), format="svg")
        self.assertEqual([text.get_text() for text in figure.axes[0].texts],
                         ["945"])
