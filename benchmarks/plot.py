"""Draws throughput against size from the sweeps in a transfer.json."""

import argparse
import json
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

PANELS = {"sweep-up": "Host to GPU", "sweep-down": "GPU to host"}
LINES = {
    "pinned copy": {"color": "#888888", "linestyle": "--"},
    "cuferry": {"color": "#0072b2", "linewidth": 2.2},
    "CuPy": {"color": "#d55e00"},
}
TICKS = {2**10: "1 KiB", 2**15: "32 KiB", 2**20: "1 MiB", 2**25: "32 MiB", 2**30: "1 GiB"}


def draw(results):
    sweeps = [row for row in results["rows"] if row["sweep"]]
    if not sweeps:
        raise SystemExit(
            "These results hold no sweep. Run: python benchmarks/transfer.py 'sweep-*' --out FOLDER"
        )
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, len(sweeps), sharey=True, squeeze=False)[0]
    for axes, row in zip(panels, sweeps, strict=True):
        for name, style in LINES.items():
            points = [
                (point["bytes"], point["bytes"] / point[name] / 1e9)
                for point in row["sweep"]
                if name in point
            ]
            axes.plot(*zip(*points, strict=True), label=name, **style)
        axes.set(xscale="log", title=PANELS[row["name"]])
        axes.set_xticks(list(TICKS), list(TICKS.values()))
        axes.minorticks_off()
        axes.grid(axis="y", color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="GB/s", ylim=(0, None))
    panels[0].legend(frameon=False)
    figure.supxlabel(
        "Size of a pageable NumPy array; {GPU}, {cores} cores".format(**results["machine"]), size=10
    )
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a transfer.json")
    parser.add_argument("picture", type=Path, help="the .svg or .png to write")
    options = parser.parse_args()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cuferry"}):
        draw(json.loads(options.results.read_text())).savefig(options.picture, metadata={"Date": None})
