"""The vispy canvas that renders the camera frustum, head meshes and gaze rays."""

import numpy as np
from PySide6.QtCore import Qt
from vispy import scene as vispy

from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.views.scene3d import shapes
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import create_label

CAMERA_TO_WORLD = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # vispy's turntable has z up
MAX_LABELS = 20


class Scene3DCanvas:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.canvas = vispy.SceneCanvas(app="pyside6", config={"samples": 4})
        view = self.canvas.central_widget.add_view()
        self._camera = view.camera = vispy.TurntableCamera(fov=35)
        # The ray is the one along which the selected head can be dragged.
        self._floor, self._frustum, self._gaze_lines, self._depth_ray = (
            vispy.visuals.Line(np.zeros((2, 3)), width=width, connect="segments", parent=view.scene)
            for width in (1, 1.5, 2, 1)
        )
        self._head_meshes = vispy.visuals.Mesh(parent=view.scene)
        # Qt's labels, because vispy's text takes a tenth of a second to make its first glyphs.
        self._labels = [create_label(style="space") for _ in range(MAX_LABELS)]
        for name_label in self._labels:
            name_label.setParent(self.canvas.native)
            name_label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        for emitter in (self._camera.events.transform_change, self.canvas.events.resize):
            emitter.connect(self._position_labels, position="last")
        self._top_view = self._view_locked = False
        self.reset_view()

    def precompile_shaders(self) -> None:
        """Compile the shaders now, and not when the first heads are found."""
        mesh = get_embedded_mesh()
        self._head_meshes.set_data(mesh.vertices, mesh.triangles, np.ones((len(mesh.vertices), 4)))
        self._gaze_lines.set_data(mesh.vertices[:2], np.ones((2, 4)))
        self._head_meshes.visible = self._gaze_lines.visible = self._depth_ray.visible = True
        self.canvas.native.grabFramebuffer()
        self.update_scene()

    def apply_theme(self) -> None:
        self.canvas.bgcolor = palette.theme.base
        self._floor.set_data(color=palette.theme.button)
        for line in (self._frustum, self._depth_ray):
            line.set_data(color=palette.theme.secondary_text)

    def reset_view(self, top_view: bool | None = None) -> None:
        self._top_view = self._top_view if top_view is None else top_view
        view_angles = (0, 90, 0) if self._top_view else (18, 32, 35)
        self._camera.azimuth, self._camera.elevation, self._camera.fov = view_angles
        self._view_bounds: tuple[np.ndarray, float] | None = None
        self.update_scene()

    def set_view_locked(self, locked: bool) -> None:
        """Disable camera interaction and automatic framing, as during a head drag."""
        self._view_locked, self._camera.interactive = locked, not locked

    def map_to_screen(self, points: np.ndarray) -> np.ndarray:
        mapped = self._depth_ray.get_transform("visual", "canvas").map(points @ CAMERA_TO_WORLD)
        return np.asarray(mapped[:, :2] / mapped[:, 3:])

    def update_scene(self) -> None:
        viewer, scene = self._viewer, self._viewer.scene
        self._depth_ray.visible = bool(viewer.is_editing_pose and viewer.selected_head)
        if viewer.is_editing_pose and viewer.selected_head:
            self._depth_ray.set_data(np.outer((0, 3), viewer.selected_head.eye) @ CAMERA_TO_WORLD)
        self._head_meshes.visible = self._gaze_lines.visible = bool(scene and scene.heads)
        if scene:
            self._frustum.set_data(shapes.build_frustum(scene.camera) @ CAMERA_TO_WORLD)
            self._fit_view(np.reshape([head.eye for head in scene.heads], (-1, 3)))
        if scene and scene.heads:
            vertices, triangles, colors = shapes.build_head_meshes(scene.heads, viewer.get_pose)
            self._head_meshes.set_data(vertices @ CAMERA_TO_WORLD, triangles, vertex_colors=colors)
            endpoints, colors = shapes.build_gaze_lines(scene, viewer.verdicts)
            self._gaze_lines.set_data(endpoints @ CAMERA_TO_WORLD, colors)
        self._position_labels()

    def _position_labels(self, _event: object = None) -> None:
        heads = self._viewer.scene.heads if self._viewer.scene else ()
        for index, name_label in enumerate(self._labels):
            name_label.setVisible(index < len(heads))
        offset = (0, 0, 0.2) if self._top_view else (0, -0.15, 0.08)
        positions = self.map_to_screen(np.reshape([head.eye for head in heads], (-1, 3)) + offset)
        for name_label, head, (x, y) in zip(
            self._labels, heads, np.nan_to_num(positions).clip(-1e4, 1e4), strict=False
        ):
            name_label.setText(self._viewer.get_name(head.track))
            name_label.adjustSize()
            name_label.move(round(x - name_label.width() / 2), round(y - name_label.height()))

    def _fit_view(self, eyes: np.ndarray) -> None:
        """Frame the (n, 3) `eyes`. Small changes are ignored, to preserve the user's zoom."""
        points = eyes if len(eyes) else np.array([(0, 0, 2)])
        if not self._top_view:  # the top view omits the camera, to enlarge the heads
            points = np.vstack([points, (0, 0, 0)])
        extent = float(np.linalg.norm(np.ptp(points, axis=0))) + 0.6 + 0.8 * self._top_view
        center = (points.min(axis=0) + points.max(axis=0)) / 2 * (1, 1, 0.97)
        if self._view_bounds:
            shift = np.linalg.norm(center - self._view_bounds[0]) / extent
            zoom = extent / self._view_bounds[1]
            if self._view_locked or not len(eyes) or (shift < 0.25 and 0.6 < zoom < 1.35):
                return
        self._view_bounds = center, extent
        self._camera.center = tuple(center @ CAMERA_TO_WORLD)
        self._camera.scale_factor = 0.7 * extent
        self._floor.set_data(shapes.build_floor_grid(points[:, 1].max() + 0.4) @ CAMERA_TO_WORLD)
