"""The summary and evaluation plots. Import this module lazily: Matplotlib loads slowly."""

import textwrap
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MultipleLocator, NullFormatter

from eyeline.errors import EyelineError
from eyeline.review.source_intervals import SourceIntervals, format_caption
from eyeline.review.summary import compute_laeo_share
from eyeline.structures.annotations import Answer
from eyeline.utils.files import write_atomically

if TYPE_CHECKING:
    from eyeline.evaluation.metrics import GazeScore

DPI, MAX_PAIRS, MAX_LABEL_LENGTH = 200, 40, 44
# The metadata key that holds the description, by file format.
DESCRIPTION_KEYS = {"png": "Description", "svg": "Description", "pdf": "Subject"}
ANSWER_STYLES = {
    Answer.NO: ("#d5d9e0", "Not LAEO"),
    Answer.UNSURE: ("#b0a4ff", "Unsure"),
    Answer.YES: ("#009e73", "LAEO"),
}
LINE_STYLES = (("#0072b2", "o"), ("#d55e00", "v"), ("#009e73", "s"))
# Later families are fallbacks for glyphs that the first lacks.
FONT_FAMILIES = ("DejaVu Sans", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS")


def save_figure(figure: Figure, path: Path, description: str = "") -> None:
    """Write `figure` in the format given by the suffix of `path`, or as PNG if it has none."""
    file_format = path.suffix[1:].lower() or "png"
    options: dict[str, Any]
    if file_format in DESCRIPTION_KEYS:
        options = {"metadata": {DESCRIPTION_KEYS[file_format]: description}}
    elif file_format in ("jpg", "jpeg"):
        options = {"pil_kwargs": {"comment": description.encode(), "quality": 92}}
    else:
        raise EyelineError(path, f"expected suffix .png, .svg, .pdf or .jpg, not {path.suffix}")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format=file_format, **options)


def plot_pairs(sources: list[SourceIntervals]) -> Figure:
    """Plot the intervals and LAEO fraction of the MAX_PAIRS pairs with the most mutual gaze."""
    pairs = [(source, tracks) for source in sources for tracks in source.intervals]
    pairs.sort(key=lambda pair: -pair[0].sum_durations(pair[0].intervals[pair[1]])[Answer.YES])
    plotted_pairs, labels = pairs[:MAX_PAIRS], []
    figure = Figure((10, 1.5 + 0.26 * max(len(plotted_pairs), 1)), DPI, layout="constrained")
    timeline, fraction_axes = figure.subplots(1, 2, sharey=True, width_ratios=(6, 1))
    for row, (source, tracks) in enumerate(plotted_pairs):
        label = f"{source.source_record.path.name}: " * (len(sources) > 1)
        label += " ↔ ".join(source.get_names(tracks))
        half_length = MAX_LABEL_LENGTH // 2
        labels.append(
            f"{label[:half_length]}…{label[-half_length:]}"
            if len(label) > MAX_LABEL_LENGTH
            else label
        )
        for answer, (color, _) in ANSWER_STYLES.items():
            bars = [
                (start_s, end_s - start_s)
                for interval in source.intervals[tracks]
                if interval.answer == answer
                for start_s, end_s in source.frame_times.get_segments(
                    interval.first_frame, interval.last_frame
                )
            ]
            timeline.broken_barh(bars, (row - 0.35, 0.7), color=color, linewidth=0.3)
        laeo_fraction = compute_laeo_share(source, tracks)
        if laeo_fraction is not None:
            colors = [ANSWER_STYLES[answer][0] for answer in (Answer.NO, Answer.YES)]
            fraction_axes.barh([row, row], [1, laeo_fraction], 0.7, color=colors)
        fraction_axes.text(
            1.08, row, "-" if laeo_fraction is None else f"{laeo_fraction:.0%}", va="center"
        )
    end_s = max((source.frame_boundaries[-1] for source, _ in plotted_pairs), default=1)
    timeline.set(xlim=(0, end_s), ylim=(max(len(labels), 1) - 0.5, -0.5), xlabel="Time (s)")
    timeline.set_yticks(range(len(labels)), labels)
    timeline.tick_params(left=False)
    timeline.spines[["left", "top", "right"]].set_visible(False)
    legend_entries = [*reversed(ANSWER_STYLES.values()), ("white", "Unknown")]
    handles = [Patch(fc=color, ec="black", lw=0.5, label=name) for color, name in legend_entries]
    timeline.legend(handles=handles, ncols=4, loc=(0, 1), frameon=False)
    fraction_axes.set_xlim(0, 1.6)
    fraction_axes.set_title("Mutual gaze", loc="left", size="medium")
    fraction_axes.set_axis_off()
    note = f"{format_caption(sources)}; {len(plotted_pairs)} of {len(pairs):,} pair(s)"
    # Line wrapping parses math even with `parse_math` off, so the note is wrapped here.
    figure.supxlabel(textwrap.fill(note, 150), x=0.01, ha="left", size="small")
    _configure_text(figure)
    return figure


def plot_scores(scores: Mapping[str, GazeScore]) -> Figure:
    """Plot the error by yaw on a log scale, and the actual against the predicted error."""
    figure = Figure((11, 4.2), DPI, layout="constrained")
    by_yaw, calibration = figure.subplots(1, 2, width_ratios=(2, 1))
    for (name, score), (color, marker) in zip(scores.items(), cycle(LINE_STYLES)):
        label = f"{name}, bins of {score.bin_deg:g}°"
        by_yaw.plot(score.by_yaw.x, score.by_yaw.y, color=color, marker=marker, label=label)
        calibration.plot(score.by_stated.x, score.by_stated.y, color=color, marker=marker)
    by_yaw.set(xlim=(-180, 180), yscale="log", xlabel="True gaze yaw (°)")
    if not any(score.by_yaw.y for score in scores.values()):
        by_yaw.set_ylim(1, 100)  # no bin has enough heads, and an empty log axis cannot autoscale
    by_yaw.xaxis.set_major_locator(MultipleLocator(45))
    by_yaw.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    by_yaw.yaxis.set_major_formatter("{x:g}")
    by_yaw.yaxis.set_minor_formatter(NullFormatter())
    by_yaw.legend(loc="upper center")
    calibration.axline((0, 0), slope=1, color="#888888", linestyle="--")
    calibration.set_xlabel("Stated error (°), in fifths")
    calibration.set_aspect("equal", "datalim")
    for axes in (by_yaw, calibration):
        axes.set_ylabel("Mean error (°)")
        axes.grid(alpha=0.3)
    _configure_text(figure)
    return figure


def _configure_text(figure: Figure) -> None:
    """Disable math parsing, so that `$` in names is literal, and set the fallback fonts."""
    installed_families = set(fontManager.get_font_names())
    families = [family for family in FONT_FAMILIES if family in installed_families]
    for text in figure.findobj(Text):
        text.set(parse_math=False, fontfamily=families)
