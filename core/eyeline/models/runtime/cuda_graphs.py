"""Runs a network on NumPy batches, with one transfer each way."""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

GRAPH_CACHE_SIZE = 10  # graphs per network
_GRAPH_LOCK = threading.Lock()  # capture is exclusive, and a network's graphs share memory


def create_runner(
    function: Callable[..., Tensor], device: torch.device
) -> Callable[..., np.ndarray]:
    """Wrap `function`, which must treat rows independently and not synchronize or transfer."""
    if device.type == "cuda":
        return _create_graph_runner(function, device)
    return lambda *batches: (
        function(*(torch.from_numpy(b).to(device) for b in batches)).cpu().numpy()
    )


def _create_graph_runner(
    function: Callable[..., Tensor], device: torch.device
) -> Callable[..., np.ndarray]:
    """Replay CUDA graphs, as launch overhead dominates the network's small kernels."""
    memory_pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    @lru_cache(GRAPH_CACHE_SIZE)
    def capture_graph(
        *signatures: tuple[tuple[int, ...], torch.dtype],
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        inputs = [torch.zeros(shape, dtype=dtype, device=device) for shape, dtype in signatures]
        function(*inputs)  # warm-up: cuDNN cannot select kernels during capture
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, memory_pool, stream, capture_error_mode="thread_local"):
            output = function(*inputs)
        return graph, inputs, output

    def run(*batches: np.ndarray) -> np.ndarray:
        tensors, count = [torch.from_numpy(batch) for batch in batches], len(batches[0])
        padded_count = 1 << (count - 1).bit_length()  # a power of two limits the graph count
        with _GRAPH_LOCK, torch.cuda.stream(stream):
            graph, inputs, output = capture_graph(
                *(((padded_count, *x.shape[1:]), x.dtype) for x in tensors)
            )
            for buffer, values in zip(inputs, tensors, strict=True):
                buffer[:count].copy_(values, non_blocking=True)
            graph.replay()
            return output[:count].cpu().numpy()

    return run
