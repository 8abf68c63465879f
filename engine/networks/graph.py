"""Writes a transformer as an ONNX graph, straight from its safetensors.

In 8 bits, a few outliers would leave all other activations a handful of levels. Two kinds occur:
channels that are large after every layer norm, and tokens that are large inside an MLP. A rotation
spreads the first kind over many channels (QuaRot: Ashkboos et al., 2024), and a scale for each
token confines the second.
"""

import itertools
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import safetensors
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

from engine.arrays import Floats

_OPSET, _IR_VERSION = 20, 9
_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
_LARGEST_WEIGHT = 63  # 7 bits cannot overflow AVX2's sums, so old and new processors agree
_ROTATED_CHANNELS = 32


class Dense(NamedTuple):
    """A linear layer: x -> x @ weight.T + bias."""

    weight: Floats  # (outputs, inputs)
    bias: Floats

    def scaled(self, factors: Floats | float) -> "Dense":
        """The layer with its outputs multiplied."""
        return Dense((self.weight.T * factors).T, self.bias * factors)


class Norm(NamedTuple):
    scale: Floats
    shift: Floats


class Block(NamedTuple):
    """One pre-norm layer of an encoder."""

    attention_norm: Norm
    query: Dense
    key: Dense
    value: Dense
    output: Dense
    mlp_norm: Norm
    up: Dense
    down: Dense


class Weights:
    """The tensors of a safetensors file, read one at a time as float32."""

    def __init__(self, path: Path) -> None:
        self._file = safetensors.safe_open(path, "numpy")

    def __contains__(self, name: str) -> bool:
        return name in self._file.keys()  # noqa: SIM118 (it is no mapping)

    def __getitem__(self, name: str) -> Floats:
        return self._file.get_tensor(name).astype(np.float32, copy=False)

    def dense(self, name: str) -> Dense:
        weight = self[f"{name}.weight"]
        bias = self[f"{name}.bias"] if f"{name}.bias" in self else np.zeros_like(weight[:, 0])
        return Dense(weight.reshape(len(weight), -1), bias)

    def norm(self, name: str) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"])

    def save_table(self, name: str, path: Path) -> None:
        """Copy a large tensor to a float16 .npy file, without holding it all."""
        source = self._file.get_slice(name)
        rows, columns = source.get_shape()
        with open(path, "wb") as file:
            header = {"descr": "<f2", "fortran_order": False, "shape": (rows, columns)}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, rows, 8192):
                file.write(source[start : min(start + 8192, rows)].astype("<f2").data)


class Graph:
    """A graph under construction. Values are known by name, and hold one picture or text."""

    def __init__(self, *, quantised: bool, heads: int, epsilon: float, activation: str) -> None:
        self._quantised, self._heads = quantised, heads
        self._epsilon, self._activation = epsilon, activation
        self._graph = onnx.GraphProto(name="lookalike")
        self._names = map("v{}".format, itertools.count())

    def input(self, name: str, dtype: type[np.generic], *shape: int | str) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def model(self, *outputs: str) -> onnx.ModelProto:
        for name in outputs:
            self._graph.output.append(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def save(self, path: Path, *outputs: str) -> None:
        """Write the graph. Its weights go beside it, since a message holds only 2 GB."""
        with open(beside := path.with_suffix(".weights"), "wb") as file:
            for tensor in self._graph.initializer:
                if len(content := tensor.raw_data) > 1024:
                    offset = file.seek(-file.tell() % 64, os.SEEK_CUR)
                    set_external_data(tensor, beside.name, offset, file.write(content))
                    tensor.ClearField("raw_data")
        path.write_bytes(self.model(*outputs).SerializeToString())

    def op(self, kind: str, /, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node. Inputs that are not names become constants."""
        names = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        output = next(self._names)
        self._graph.node.append(
            helper.make_node(kind, names, [output], domain=domain, **attributes)
        )
        return output

    def patches(self, pixels: str, grid: int, size: int, mean: ArrayLike, spread: ArrayLike) -> str:
        """Bytes (side, side, 3) to normalised patches (grid * grid, 3 * size * size)."""
        x = self.op("Slice", pixels, [0, 0], [grid * size] * 2)
        x = self.op(
            "Transpose", self.op("Reshape", x, [grid, size, grid, size, 3]), perm=[0, 2, 4, 1, 3]
        )
        x = self.op("Cast", self.op("Reshape", x, [grid * grid, -1]), to=onnx.TensorProto.FLOAT)
        mean, spread = (255.0 * np.repeat(it, size * size) for it in (mean, spread))
        return self.op("Div", self.op("Sub", x, mean), spread)

    def norm(self, x: str, norm: Norm) -> str:
        return self.op("LayerNormalization", x, *norm, epsilon=self._epsilon)

    def linear(self, x: str, layer: Dense) -> str:
        """A linear layer in float32."""
        return self.op("Add", self.op("MatMul", x, layer.weight.T), layer.bias)

    def block(self, x: str, block: Block) -> tuple[str, str]:
        """The next tokens (tokens, width), and the attention (heads, tokens, tokens)."""
        size = len(block.query.bias) // self._heads
        layers = block.query.scaled(size**-0.5), block.key, block.value
        joined = Dense(*map(np.concatenate, zip(*layers, strict=True)))
        mixed = self._rotated_linear(self.norm(x, block.attention_norm), joined)
        mixed = self.split_heads(mixed, 3 * self._heads)
        query, key, value = (
            self.op("Slice", mixed, [part * self._heads], [(part + 1) * self._heads])
            for part in range(3)
        )
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 2, 1]))
        attention = self.op("Softmax", scores)
        x = self.op("Add", x, self._linear(self.attend(attention, value), block.output))
        return self.mlp(x, block.mlp_norm, block.up, block.down), attention

    def split_heads(self, x: str, heads: int) -> str:
        """(tokens, width) to (heads, tokens, width / heads)."""
        return self.op("Transpose", self.op("Reshape", x, [0, heads, -1]), perm=[1, 0, 2])

    def attend(self, attention: str, values: str) -> str:
        """What each head reads from its values, side by side: (queries, width)."""
        read = self.op("Transpose", self.op("MatMul", attention, values), perm=[1, 0, 2])
        return self.op("Flatten", read)

    def mlp(self, x: str, norm: Norm, up: Dense, down: Dense) -> str:
        """x + down(activation(up(norm(x))))."""
        hidden = self._activate(self._rotated_linear(self.norm(x, norm), up), len(up.bias))
        if not self._quantised:
            return self.op("Add", x, self.linear(hidden, down))
        scales = self.op("Max", self.op("ReduceMax", hidden, [-1]), 1.0)
        unbiased = down._replace(bias=np.zeros_like(down.bias))
        step = self.op("Mul", self._linear(self.op("Div", hidden, scales), unbiased), scales)
        return self.op("Add", x, self.op("Add", step, down.bias))

    def _activate(self, x: str, width: int) -> str:
        if self._activation == "swiglu":
            gate = self.op("Slice", x, [0], [width // 2], [-1])
            silu = self.op("Mul", gate, self.op("Sigmoid", gate))
            return self.op("Mul", silu, self.op("Slice", x, [width // 2], [width], [-1]))
        approximations = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
        return self.op("Gelu", x, approximate=approximations[self._activation])

    def _linear(self, x: str, layer: Dense) -> str:
        if not self._quantised:
            return self.linear(x, layer)
        steps = np.abs(layer.weight).max(axis=1).clip(min=1e-30) / _LARGEST_WEIGHT
        codes = np.rint(layer.weight / steps[:, None]).astype(np.int8).T
        return self.op("DynamicQuantizeMatMul", x, codes, steps, "", layer.bias, domain=_RUNTIME)

    def _rotated_linear(self, x: str, layer: Dense) -> str:
        """(x H)(W H)' = x W', for a block-diagonal Hadamard matrix H."""
        if not self._quantised:
            return self.linear(x, layer)
        width = layer.weight.shape[1]
        rotation = _hadamard(size := math.gcd(width, _ROTATED_CHANNELS))
        x = self.op("MatMul", self.op("Reshape", x, [-1, size]), rotation)
        weight = (layer.weight.reshape(-1, size) @ rotation).reshape(-1, width)
        return self._linear(self.op("Reshape", x, [-1, width]), layer._replace(weight=weight))

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self._graph.initializer.append(numpy_helper.from_array(array, name := next(self._names)))
        return name


def trivial_model() -> bytes:
    """A model with which to try a device."""
    graph = Graph(quantised=False, heads=1, epsilon=0, activation="gelu")
    return graph.model(graph.op("Relu", graph.input("x", np.float32, 1))).SerializeToString()


def _hadamard(size: int) -> Floats:
    """The orthonormal Hadamard matrix of a power of two."""
    odd = np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) % 2
    return (np.where(odd, -1, 1) / math.sqrt(size)).astype(np.float32)
