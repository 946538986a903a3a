"""Reads third-party checkpoints and pickles with an allowlist of globals, so no code runs."""

import codecs
import io
import pickle
import re
import struct
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.media.discovery import check_readable
from eyeline.models.locking import MODEL_LOAD_LOCK

_LEGACY_MAGIC = torch.serialization.MAGIC_NUMBER.to_bytes(10, "little")
_STORAGE_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class PlaceholderObject:
    """Replaces an instance of a third-party class, keeping only its attributes."""


def _load_tensor_from_bytes(data: bytes) -> Any:
    if _LEGACY_MAGIC in data[:32]:
        return _load_legacy_checkpoint(io.BytesIO(data), len(data))
    return torch.load(io.BytesIO(data), "cpu", weights_only=True)


_NUMPY_GLOBALS = {"numpy.ndarray": np.ndarray, "numpy.dtype": np.dtype} | {
    f"numpy.{core}.{name}": example.__reduce_ex__(protocol)[0]
    for core in ("core", "_core")
    for name, example, protocol in (
        ("multiarray._reconstruct", np.zeros(1), 2),
        ("multiarray.scalar", np.float64(0), 2),
        ("numeric._frombuffer", np.zeros(1), 5),
    )
}
_PLACEHOLDER_GLOBALS = dict.fromkeys(
    (
        "chumpy.ch.Ch",
        "chumpy.reordering.Select",
        *(f"scipy.sparse.{p}{form}.{form}_matrix" for p in ("", "_") for form in ("csc", "csr")),
        "densepose.structures.chart_result.DensePoseChartResult",
        "densepose.structures.chart_result.DensePoseChartResultWithConfidences",
        "densepose.structures.cse.DensePoseEmbeddingPredictorOutput",
    ),
    PlaceholderObject,
)
_BUILTIN_GLOBALS = {
    **{f"{module}.set": set for module in ("builtins", "__builtin__")},
    **{f"{module}.object": object for module in ("builtins", "__builtin__")},
    **{
        f"{module}._reconstructor": lambda *_: PlaceholderObject()
        for module in ("copyreg", "copy_reg")
    },
    "_codecs.encode": lambda text, _: codecs.encode(text, "latin1"),
    "collections.OrderedDict": OrderedDict,
    "torch.Size": torch.Size,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor": torch._utils._rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch.storage._load_from_bytes": _load_tensor_from_bytes,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if allowed := (_NUMPY_GLOBALS | _PLACEHOLDER_GLOBALS | _BUILTIN_GLOBALS).get(
            f"{module}.{name}"
        ):
            return allowed
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")


class _LegacyUnpickler(_RestrictedUnpickler):
    """Allocates each storage that the pickle refers to. Their bytes follow the pickle."""

    def __init__(self, file: BinaryIO, max_bytes: int) -> None:
        super().__init__(file, encoding="latin1")
        self.buffers: dict[str, np.ndarray] = {}
        self._remaining_bytes = max_bytes

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[name]
        return super().find_class(module, name)

    def persistent_load(self, persistent_id: Any) -> Any:
        _, dtype, key, _device, element_count, view = persistent_id
        if key not in self.buffers:
            self._remaining_bytes -= element_count * dtype.itemsize
            if self._remaining_bytes < 0:
                raise pickle.UnpicklingError("the storages are larger than the file")
            self.buffers[key] = np.zeros(element_count * dtype.itemsize, np.uint8)
        _, offset, length = view or (key, 0, element_count)
        buffer = self.buffers[key][offset * dtype.itemsize : (offset + length) * dtype.itemsize]
        storage = torch.from_numpy(buffer).untyped_storage()
        return torch.storage.TypedStorage(wrap_storage=storage, dtype=dtype, _internal=True)


def _load_legacy_checkpoint(file: BinaryIO, file_size: int) -> Any:
    """Read the format from before torch 1.6, which `torch.load(weights_only=True)` refuses."""
    for _ in range(3):  # the magic number, the format version and the platform
        _RestrictedUnpickler(file, encoding="latin1").load()
    unpickler = _LegacyUnpickler(file, file_size)
    checkpoint = unpickler.load()
    for key in _RestrictedUnpickler(file, encoding="latin1").load():
        buffer = unpickler.buffers.pop(key)
        struct.unpack("<q", file.read(8))  # the element count, which must be present
        buffer[:] = np.frombuffer(file.read(len(buffer)), np.uint8, len(buffer))
    if unpickler.buffers:
        raise pickle.UnpicklingError(f"{len(unpickler.buffers)} storages have no data")
    return checkpoint


@contextmanager
def _open_pickle(path: Path) -> Iterator[BinaryIO]:
    check_readable(path)
    with wrap_os_errors(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            yield file
        except Exception as error:  # a damaged pickle can raise nearly anything
            if match := re.search(r"GLOBAL ([\w.]{1,100})", str(error)):
                raise EyelineError(path, f"refused, as it would run code ({match[1]})") from error
            raise EyelineError(path, "damaged, or in an unsupported format") from error


def _read_arrays(stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    arrays = {}
    for name in stored:
        with suppress(ValueError):  # skip object arrays, which would require unpickling
            arrays[name] = stored[name]
    return arrays


def read_pickle(path: Path) -> Any:
    """Read a pickle, a `torch.save` file, a safetensors file or an .npz archive."""
    with MODEL_LOAD_LOCK, _open_pickle(path) as file:
        start = file.read(256)
        file.seek(0)
        if start[8:9] == b"{":
            return load_file(path)
        if start.startswith(b"PK") and b".npy" in start:
            return _read_arrays(np.load(file))
        if _LEGACY_MAGIC in start[:32]:
            return _load_legacy_checkpoint(file, path.stat().st_size)
        if not start.startswith(b"PK"):
            return _RestrictedUnpickler(file, encoding="latin1").load()
        allowed: list[Any] = [
            (value, name) for name, value in (_NUMPY_GLOBALS | _PLACEHOLDER_GLOBALS).items()
        ]
        dtype_classes = [type(np.dtype(code)) for code in "?bBhiIlqefd"]
        with torch.serialization.safe_globals(allowed + dtype_classes):
            return torch.load(file, "cpu", weights_only=True, encoding="latin1")


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a checkpoint's `state_dict`, unwrapping the usual container keys and DDP prefix."""
    stored = read_pickle(path)
    for key in ("state_dict", "model"):
        stored = stored.get(key, stored) if isinstance(stored, Mapping) else {}
    items = stored.items() if isinstance(stored, Mapping) else ()
    return {str(k).removeprefix("module."): v for k, v in items if isinstance(v, Tensor)}


def load_matching_weights(
    network: nn.Module, tensors: Mapping[str, Tensor], path: Path, network_name: str
) -> None:
    """Load `tensors` into `network`, or raise on the first mismatch of name or shape."""
    expected_shapes, actual_shapes = (
        {name: tuple(tensor.shape) for name, tensor in state.items() if "num_batches" not in name}
        for state in (network.state_dict(), tensors)
    )
    for name in expected_shapes | actual_shapes:
        if expected_shapes.get(name) != actual_shapes.get(name):
            shapes = f"has the shape {actual_shapes.get(name)}, not {expected_shapes.get(name)}"
            cause = (
                "is missing"
                if name not in actual_shapes
                else shapes
                if name in expected_shapes
                else "is extra"
            )
            raise EyelineError(path, f"does not fit {network_name}: {name[:80]} {cause}")
    network.load_state_dict(tensors, strict=False)
