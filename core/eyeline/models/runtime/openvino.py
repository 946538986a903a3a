"""CPU inference of convolutional modules through OpenVINO, optionally quantized to 8 bits.

The OpenVINO graph is built by tracing the torch module, so each network has one definition.
"""

import operator
import sys
import threading
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn.functional import interpolate, relu

from eyeline.models.locking import MODEL_LOAD_LOCK

QUANTIZATION_HEADROOM = 1.2  # factor on the largest calibration activation


@cache
def _import_openvino() -> Any:
    # The model converter sends telemetry on import and is not needed, so its import is blocked.
    converter = "openvino.tools.ovc"
    blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino


@cache
def _get_core() -> Any:
    """Return the single Core. Each Core sets the signal stack, which can dangle once freed."""
    return _import_openvino().Core()


class _Tracer(fx.Tracer):
    """Tracing patches `nn.Module` for the whole process, so other threads' calls pass through."""

    def __init__(self) -> None:
        super().__init__()
        self._thread_id = threading.get_ident()

    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self._thread_id:
            return forward(*args, **kwargs)
        return super().call_module(m, forward, args, kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if threading.get_ident() != self._thread_id:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, nn.Conv2d) or super().is_leaf_module(m, module_qualified_name)


class OpenVinoModule(nn.Module):
    """Replaces `module`, whose batch norms are folded. `calibration_inputs` set 8-bit ranges."""

    def __init__(self, module: nn.Module, calibration_inputs: Tensor | None = None) -> None:
        super().__init__()
        with MODEL_LOAD_LOCK:
            ov, core, graph = _import_openvino(), _get_core(), _Tracer().trace(module)
        self._ops, self._is_float = ov.opset13, calibration_inputs is None
        interpreter = fx.Interpreter(module, graph=graph)
        input_parameter = self._ops.parameter([-1, -1, -1, 3], np.float32)
        translated_nodes: dict[fx.Node, Any] = {}
        for node in graph.nodes:
            layer = module.get_submodule(node.target) if node.op == "call_module" else node.target
            inputs = [translated_nodes[input_node] for input_node in node.all_input_nodes]
            if node.op == "placeholder":
                translated_nodes[node] = self._ops.transpose(input_parameter, [0, 3, 1, 2])
            elif node.op == "output":
                translated_nodes[node] = self._ops.transpose(*inputs, [0, 2, 3, 1])
            else:
                translated_nodes[node] = self._translate_layer(layer, *inputs)
            if calibration_inputs is not None:
                interpreter.env[node] = interpreter.run_node(node) if inputs else calibration_inputs
            rectified = layer is relu or isinstance(layer, nn.ReLU)
            if not self._is_float and (rectified or node.op == "placeholder"):
                high = np.float32(
                    QUANTIZATION_HEADROOM * interpreter.env[node].abs().max().item() + 1e-6
                )
                limits = (0 * high if rectified else -high * 128 / 127), high
                translated_nodes[node] = self._ops.fake_quantize(
                    translated_nodes[node], *limits, *limits, 256
                )
        thread_count = max(torch.get_num_threads() // 2, 1)  # two networks run concurrently
        threads = {"INFERENCE_NUM_THREADS": thread_count, "ENABLE_CPU_PINNING": False}
        model = ov.Model([translated_nodes[node]], [input_parameter])
        self._request = core.compile_model(model, "CPU", threads).create_infer_request()
        self._lock = threading.Lock()

    def _translate_layer(self, layer: Any, x: Any, *others: Any) -> Any:
        ops = self._ops
        if isinstance(layer, nn.Conv2d):
            return self._translate_convolution(layer, x)
        if isinstance(layer, nn.MaxPool2d):
            return ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
        if layer is interpolate:
            upsampling = np.full(2, 2, np.float32), "nearest", "scales"
            return ops.interpolate(x, *upsampling, None, None, "asymmetric", "floor", axes=[2, 3])
        elementwise_ops = {
            relu: ops.relu,
            nn.ReLU: ops.relu,
            nn.Hardswish: ops.hswish,
            operator.add: ops.add,
        }
        layer_type = type(layer) if isinstance(layer, nn.Module) else layer
        return x if layer_type is nn.Identity else elementwise_ops[layer_type](x, *others)

    def _translate_convolution(self, layer: nn.Conv2d, x: Any) -> Any:
        ops, weights = self._ops, layer.weight.detach().contiguous().numpy()
        if layer.groups > 1:
            weights = weights.reshape(layer.groups, -1, *weights.shape[1:])
        if not self._is_float:
            # Seven bits, as CPUs without VNNI overflow on eight.
            step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 63 + np.float32(1e-12)
            quantized = ops.constant(np.rint(weights / step).astype(np.int8))
            weights = ops.multiply(ops.convert(quantized, np.float32), step)
        convolve = ops.group_convolution if layer.groups > 1 else ops.convolution
        x = convolve(x, weights, layer.stride, layer.padding, layer.padding, [1, 1])
        assert layer.bias is not None
        return ops.add(x, layer.bias.detach().numpy()[None, :, None, None])

    def forward(self, x: Tensor) -> Tensor:
        with self._lock:
            outputs = self._request.infer([x.permute(0, 2, 3, 1).contiguous().numpy()], True)
        return torch.from_numpy(outputs[0]).permute(0, 3, 1, 2)
