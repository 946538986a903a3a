"""The head thumbnails of the review panel."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from eyeline_app.controllers.session import Session
from eyeline_app.rendering.thumbnails import draw_head_thumbnail
from eyeline_app.views.base import SessionView
from eyeline_app.widgets import palette


class PairThumbnails(SessionView):
    """Thumbnails of the selected pair's heads, ordered from left to right."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setMinimumHeight(60)

    def on_viewer_changed(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        viewer = self.viewer
        scene_heads = viewer.scene.heads if viewer.scene else ()
        heads = sorted(
            (head for head in scene_heads if head.track in viewer.pair),
            key=lambda other_head: other_head.box,
        )
        size = min(self.width() // 2 - 5, self.height() - 2)
        with QPainter(self) as painter:
            for index, left in enumerate((self.width() / 2 - size - 4, self.width() / 2 + 4)):
                rect = QRectF(left, (self.height() - size) // 2, size, size)
                painter.fillRect(rect, QColor(palette.theme.base))
                if viewer.display_frame and index < len(heads):
                    head, image = heads[index], viewer.display_frame.frame.image
                    color = palette.get_track_color(head.track)
                    draw_head_thumbnail(
                        painter, rect, image, head.box, viewer.get_name(head.track), color
                    )
