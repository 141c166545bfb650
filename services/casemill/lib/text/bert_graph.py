"""A BERT encoder's safetensors as an ONNX graph with 8-bit weights, so that running it needs no PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, load, numpy_helper
from safetensors import safe_open

_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""
_LAYERS, _HEADS, _EPSILON = 12, 12, 1e-12
_ROWS_AT_ONCE = 20_000
_LARGEST_WEIGHT = 63
"""With all 8 bits, the products overflow on x86 processors without VNNI, and vectors would differ by machine."""


def _quantized(values: NDArray[Any], axis: int, largest: int) -> tuple[NDArray[Any], NDArray[Any]]:
    scales = np.maximum(np.abs(values).max(axis=axis, keepdims=True), 1e-9) / largest
    return np.round(values / scales).astype(np.int8), scales.astype(np.float32)


class _Graph:
    def __init__(self, weights: Any, heads: int) -> None:
        self._weights, self._heads = weights, heads
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        output = f"node{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def _pair(self, name: str) -> list[NDArray[Any]]:
        return [self._weights.get_tensor(f"{name}.{part}") for part in ("weight", "bias")]

    def dense(self, value: str, name: str) -> str:
        weight, bias = self._pair(name)
        matrix, scales = _quantized(weight.T, 0, _LARGEST_WEIGHT)
        return self.op("DynamicQuantizeMatMul", value, matrix, scales[0], "", bias, domain=_RUNTIME)

    def add_and_norm(self, value: str, other: str, name: str) -> str:
        total = self.op("Add", value, other)
        return self.op("LayerNormalization", total, *self._pair(f"{name}.LayerNorm"), epsilon=_EPSILON)

    def embeddings(self, name: str) -> str:
        # The vocabulary is four fifths of the file, so it is read a part at a time.
        table = self._weights.get_slice(f"{name}.word_embeddings.weight")
        count = table.get_shape()[0]
        parts = (table[at : min(at + _ROWS_AT_ONCE, count)] for at in range(0, count, _ROWS_AT_ONCE))
        rows, scales = map(np.concatenate, zip(*(_quantized(part, 1, 127) for part in parts), strict=True))
        words = self.op("Cast", self.op("Gather", rows, "input_ids"), to=TensorProto.FLOAT)
        places = self._weights.get_tensor(f"{name}.position_embeddings.weight")
        places = places + self._weights.get_tensor(f"{name}.token_type_embeddings.weight")[0]
        words = self.op("Mul", words, self.op("Gather", scales, "input_ids"))
        return self.add_and_norm(words, self.op("Gather", places, "position_ids"), name)

    def layer(self, value: str, name: str) -> str:
        heads = (self.dense(value, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = self.op("MultiHeadAttention", *heads, num_heads=self._heads, domain=_RUNTIME)
        attended = self.dense(attended, f"{name}.attention.output.dense")
        value = self.add_and_norm(attended, value, f"{name}.attention.output")
        inner = self.op("Gelu", self.dense(value, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self.add_and_norm(self.dense(inner, f"{name}.output.dense"), value, f"{name}.output")


def word_table(graph: Path) -> NDArray[np.int8]:
    """A built graph's vector for each word piece, without its scale."""
    return numpy_helper.to_array(load(graph).graph.initializer[0])


def build(
    safetensors: Path, layers: int = _LAYERS, heads: int = _HEADS, *, classifier: bool = False
) -> bytes:
    """It takes `input_ids` and `position_ids` without padding, and gives a vector for each token.

    A token `classifier` gives each token's scores for its labels instead.
    """
    prefix = "bert." if classifier else ""
    with safe_open(safetensors, "numpy") as weights:
        graph = _Graph(weights, heads)
        value = graph.embeddings(f"{prefix}embeddings")
        for number in range(layers):
            value = graph.layer(value, f"{prefix}encoder.layer.{number}")
        if classifier:
            value = graph.dense(value, "classifier")
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
        for name in ("input_ids", "position_ids")
    ]
    output = helper.make_tensor_value_info(value, TensorProto.FLOAT, [1, "tokens", None])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())
