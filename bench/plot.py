#!/usr/bin/python3 -B
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Plots the instruction counts of one test bed."""

import argparse

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from results import CONTENDERS, LAYERS, Results, Run

# Readers who are colour-blind can tell these apart.
GREY, ORANGE, BLUE = "#666666", "#e69f00", "#0072b2"

LAYER_COLOURS = {
    "in-program": "#bbbbbb",
    "in-driver": GREY,
    "in-library": ORANGE,
    "in-ofi_sl": BLUE,
}

LINE_STYLES = {
    "raw": (GREY, "solid"),
    "verbs": (ORANGE, "solid"),
    "ofi_sl": (BLUE, "solid"),
    "rxm": (ORANGE, "dashed"),
    "rdm": (BLUE, "dashed"),
}

# Text stays text, and the same counts always give the same SVG file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ofi_sl",
         "axes.spines.top": False, "axes.spines.right": False}


def draw_layers(axes: Axes, results: Results) -> None:
    """Draws a bar for each way to send 8 bytes, divided among the layers."""
    runs = results.message_runs()
    ends = [0.0] * len(runs)
    for layer, colour in LAYER_COLOURS.items():
        shares = [results.get(run, layer) or 0 for run in runs.values()]
        bars = axes.barh(list(runs), shares, left=ends, color=colour,
                         label=LAYERS[layer])
        ends = [end + share for end, share in zip(ends, shares)]
    totals = [f"{results.instructions(run):.0f}" for run in runs.values()]
    axes.bar_label(bars, totals, padding=3)
    axes.set_xlim(0, 1.15 * max(ends))
    axes.invert_yaxis()
    axes.set_title("An 8-byte message, by layer")
    axes.set_xlabel("instructions")
    axes.legend(frameon=False)


def draw_read_sizes(axes: Axes, results: Results) -> None:
    """Draws a line for each contender, over the sizes of a read."""
    points = results.points("read")
    for contender, (colour, style) in LINE_STYLES.items():
        counts = [results.instructions(Run("read", point, contender))
                  for point in points]
        if all(counts):
            axes.plot(points, counts, color=colour, linestyle=style,
                      label=CONTENDERS[contender])
    axes.set_ylim(bottom=0)
    axes.grid(axis="y", color="#dddddd")
    axes.set_title("An 8-byte message, by read size")
    axes.set_xlabel("entries that a read asks for")
    axes.set_ylabel("instructions")
    axes.legend(frameon=False, ncols=2, loc="lower left")


def plot(results: Results, caption: str) -> Figure:
    """Returns a figure with a panel for each section that has results."""
    panels = []
    if results.message_runs():
        panels.append(draw_layers)
    if results.points("read"):
        panels.append(draw_read_sizes)

    figure = Figure(figsize=(11, 4), layout="constrained")
    for number, draw in enumerate(panels, 1):
        draw(figure.add_subplot(1, len(panels), number), results)
    figure.supxlabel(f"{caption}. Fewer is better.", color=GREY,
                     fontsize="medium")
    return figure


def main() -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caption")
    parser.add_argument("results", help="a file that bench/run -o has kept")
    parser.add_argument("output", help="the .svg or .png file to write")
    arguments = parser.parse_args()
    with matplotlib.rc_context(STYLE):
        figure = plot(Results.load(arguments.results), arguments.caption)
        figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
