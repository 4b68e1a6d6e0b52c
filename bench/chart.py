"""A chart of every engine on every case: one panel per size, one row per workload, speed over NumPy on a log scale."""

import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from bench.report import BEST_PEER, Scores
from bench.results import size_label

WIN, LOSS = "#1b7837", "#c51b1b"
# Shapes differ as well as colours, for grey print and colour-blind readers.
STYLES = {
    "mshadowpy": {"marker": "o", "s": 75, "color": "#0050b3", "zorder": 2},
    "mshadowpy-fuse": {"marker": "o", "s": 75, "facecolor": "none", "edgecolor": "#0050b3", "zorder": 2},
    "numexpr": {"marker": "x", "s": 26, "color": "#777777", "zorder": 3},
    "numba": {"marker": "s", "s": 26, "color": "#e69f00", "zorder": 3},
    "jax": {"marker": "D", "s": 22, "color": "#009e73", "zorder": 3},
    "torch": {"marker": "v", "s": 28, "color": "#cc79a7", "zorder": 3},
    "torch.compile": {"marker": "^", "s": 28, "color": "#d55e00", "zorder": 3},
}


def draw(scores: Scores, suite: str, path: Path) -> None:
    workloads = list(dict.fromkeys(workload for workload, _ in scores.cases))
    width = max(1.5 + 4.2 * len(scores.sizes), 9)
    figure = Figure(figsize=(width, 2.4 + 0.34 * len(workloads)), layout="constrained")
    panels = figure.subplots(1, len(scores.sizes), sharex=True, sharey=True, squeeze=False)[0]
    for panel, size in zip(panels, scores.sizes, strict=True):
        _draw_panel(panel, scores, workloads, size)
    panels[0].set_yticks(range(len(workloads) + 1), [*workloads, "geometric mean"])
    panels[0].get_yticklabels()[-1].set_fontweight("bold")
    panels[0].set_ylim(len(workloads) + 0.5, -0.5)

    title = f"{suite}: speed over NumPy"
    if scores.ours and (overall := scores.mean_speed(scores.ours[0], BEST_PEER)):
        title += f". {scores.ours[0]} runs at {overall:.2f}x the best peer per case"
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    footer = textwrap.fill(" ".join(scores.provenance()), int(15 * width))
    figure.supxlabel(footer, x=0.01, ha="left", fontsize=8, color="#555555")
    figure.savefig(path, dpi=120)


def _draw_panel(panel: Axes, scores: Scores, workloads: list[str], size: int) -> None:
    def column(engine: str, other: str) -> dict[int, float]:
        speeds = [scores.speed(engine, other, (workload, size)) for workload in workloads]
        return {row: speed for row, speed in enumerate([*speeds, scores.mean_speed(engine, other, size)]) if speed}

    for row in range(0, len(workloads), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    panel.axhline(len(workloads) - 0.5, color="#999999", linewidth=0.8)
    panel.axvline(1, color="black", linewidth=1, label="numpy")
    for engine in scores.engines:
        if engine != "numpy":
            speeds = column(engine, "numpy")
            panel.scatter(list(speeds.values()), list(speeds), label=engine, **STYLES.get(engine, {}))
    if scores.ours:
        panel.annotate("vs best\npeer", (1.02, 1.005), xycoords="axes fraction", va="bottom", fontsize=8)
        for row, ratio in column(scores.ours[0], BEST_PEER).items():
            style = {"color": WIN, "fontweight": "normal"} if ratio >= 1 else {"color": LOSS, "fontweight": "bold"}
            panel.annotate(f"{ratio:.2f}x", (1.02, row), xycoords=("axes fraction", "data"), va="center", **style)

    panel.set_title(f"{size_label(size)} elements")
    panel.set_xlabel("speed over NumPy (right is faster)", fontsize=9)
    panel.set_xscale("log")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.grid(axis="x", color="#dddddd", linewidth=0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right", "left"]].set_visible(False)
