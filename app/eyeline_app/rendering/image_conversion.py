"""Conversion between NumPy images and QImage."""

import numpy as np
from PySide6.QtGui import QImage


def to_qimage(pixels: np.ndarray) -> QImage:
    """Copy (height, width, 3 or 4) RGB or premultiplied RGBA into Qt's fastest format."""
    height, width, channels = pixels.shape
    formats = QImage.Format
    input_format, output_format = {
        3: (formats.Format_RGB888, formats.Format_RGB32),
        4: (formats.Format_RGBA8888_Premultiplied, formats.Format_ARGB32_Premultiplied),
    }[channels]
    pixels = np.ascontiguousarray(pixels)
    return QImage(pixels.data, width, height, width * channels, input_format).convertToFormat(
        output_format
    )


def to_array(image: QImage) -> np.ndarray:
    rgb = image.convertToFormat(QImage.Format.Format_RGB888)
    rows = np.frombuffer(rgb.constBits(), np.uint8).reshape(rgb.height(), -1)
    return rows[:, : rgb.width() * 3].reshape(rgb.height(), -1, 3).copy()
