"""Serializes model loading, which changes global state in torch, OpenVINO and transformers."""

import threading

MODEL_LOAD_LOCK = threading.RLock()
