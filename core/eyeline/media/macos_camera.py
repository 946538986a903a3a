"""Camera permission on macOS.

Outside the main thread, OpenCV shows the permission prompt but fails without awaiting the answer.
QCamera's permission API is refused under a plain Python interpreter.
"""

import ctypes
import time
from enum import IntEnum

import cv2

from eyeline.errors import EyelineError

PROMPT_TIMEOUT_S = 120
POLL_INTERVAL_S = 0.1


class AuthorizationStatus(IntEnum):
    """AVFoundation's AVAuthorizationStatus."""

    NOT_DETERMINED = 0
    RESTRICTED = 1
    DENIED = 2
    AUTHORIZED = 3


def get_authorization_status() -> AuthorizationStatus:
    """Call +[AVCaptureDevice authorizationStatusForMediaType:AVMediaTypeVideo]."""
    framework = ctypes.CDLL("/System/Library/Frameworks/AVFoundation.framework/AVFoundation")
    runtime, pointer = ctypes.CDLL("/usr/lib/libobjc.A.dylib"), ctypes.c_void_p
    runtime.objc_getClass.restype = runtime.sel_registerName.restype = pointer
    runtime.objc_msgSend.restype, runtime.objc_msgSend.argtypes = ctypes.c_long, [pointer] * 3
    status = runtime.objc_msgSend(
        runtime.objc_getClass(b"AVCaptureDevice"),
        runtime.sel_registerName(b"authorizationStatusForMediaType:"),
        pointer.in_dll(framework, "AVMediaTypeVideo"),
    )
    return AuthorizationStatus(status)


def request_camera_access(camera_index: int) -> None:
    """Prompt on first use and wait for the answer. Raise EyelineError unless access is granted."""
    if get_authorization_status() == AuthorizationStatus.NOT_DETERMINED:
        cv2.VideoCapture(camera_index).release()  # shows the prompt
    deadline = time.monotonic() + PROMPT_TIMEOUT_S
    while (status := get_authorization_status()) == AuthorizationStatus.NOT_DETERMINED:
        if time.monotonic() > deadline:
            break
        time.sleep(POLL_INTERVAL_S)
    if status != AuthorizationStatus.AUTHORIZED:
        raise EyelineError(
            f"Camera {camera_index}",
            "access was not granted; allow it in System Settings > Privacy & Security > Camera",
        )
