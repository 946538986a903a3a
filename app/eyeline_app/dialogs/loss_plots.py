"""Live plots of each loss term during a training run."""

import numpy as np
import pyqtgraph as pg
from scipy.ndimage import uniform_filter1d

from eyeline_app.widgets import palette

COLUMN_COUNT, MAX_POINTS = 4, 300


class LossPlots(pg.GraphicsLayoutWidget):
    def __init__(self) -> None:
        super().__init__()
        self.curves: dict[str, tuple[pg.PlotCurveItem, pg.PlotCurveItem]] = {}
        self.reset_plots()

    def reset_plots(self) -> None:
        self.clear()
        self.curves.clear()
        self.setBackground(palette.theme.base)
        self.addLabel(
            "Each loss is plotted here while a run trains.", color=palette.theme.secondary_text
        )

    def update_plots(self, losses: dict[int, dict[str, float]], total_steps: int) -> bool:
        """Update the curves; return whether all exist. Adds one plot per call to avoid a stall."""
        steps = list(losses)[:: len(losses) // MAX_POINTS + 1]
        missing_names = (
            [name for name in losses[steps[0]] if name not in self.curves] if steps else []
        )
        for name in missing_names[:1]:
            self._add_plot(name, total_steps)
        for name, (raw_curve, smoothed_curve) in self.curves.items():
            values = np.array([losses[step][name] for step in steps])
            raw_curve.setData(steps, values)
            smoothed_curve.setData(steps, uniform_filter1d(values, len(values) // 10 + 1))
        return len(missing_names) < 2

    def _add_plot(self, name: str, total_steps: int) -> None:
        theme = palette.theme
        if not self.curves:
            self.clear()
        plot = self.addPlot(*divmod(len(self.curves), COLUMN_COUNT), enableMenu=False)
        plot.setTitle(name, color=theme.text, size="10pt")
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.setXRange(0, total_steps, padding=0.02)
        for axis in map(plot.getAxis, ("left", "bottom")):
            axis.setPen(theme.border)
            axis.setTextPen(theme.secondary_text)
            axis.setStyle(maxTickLevel=0)
        plot.getAxis("left").setWidth(44)
        pens = pg.mkPen(palette.apply_alpha(theme.accent, 0.3)), pg.mkPen(theme.accent, width=2)
        raw_curve, smoothed_curve = (pg.PlotCurveItem(pen=pen) for pen in pens)
        plot.addItem(raw_curve)
        plot.addItem(smoothed_curve)
        self.curves[name] = raw_curve, smoothed_curve
