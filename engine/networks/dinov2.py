"""DINOv2 (Oquab et al., 2023), from a picture to its tokens."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.arrays import Pixels
from engine.features.tokens import PATCHES, Tokens, squeezed
from engine.networks.network import Network

if TYPE_CHECKING:
    from engine.networks.graph import Block, Graph, Weights

_PATCH = 14  # pixels a side, throughout the family
SIDE = PATCHES * _PATCH
# ImageNet's statistics, which the whole family was trained with.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Dinov2(Network):
    family = "DINOv2 model: choose one like facebook/dinov2-base"

    @staticmethod
    def suits(config: dict[str, Any]) -> bool:
        kinds = "dinov2", "dinov2_with_registers"
        return config["model_type"] in kinds and config["patch_size"] == _PATCH

    def see(self, pixels: Pixels) -> Tokens:
        """The tokens of a picture of any shape."""
        tokens, attention = self.run("vision", pixels=squeezed(pixels, SIDE))
        patches = slice(-(PATCHES**2), None)  # after the class token and any registers
        return Tokens(tokens[0], tokens[patches], attention[:, patches].mean(axis=0))

    def convert(self, config: dict[str, Any], weights: Weights) -> None:
        from engine.networks.graph import Graph

        gated = config.get("use_swiglu_ffn", False)
        graph = Graph(
            quantised=self.quantised,
            heads=config["num_attention_heads"],
            epsilon=config["layer_norm_eps"],
            activation="swiglu" if gated else config["hidden_act"],
        )
        x = _embedded(graph, weights, smooth=config["model_type"] == "dinov2_with_registers")
        for layer in range(config["num_hidden_layers"]):
            x, attention = graph.block(x, _block(weights, f"encoder.layer.{layer}", gated))
        tokens = graph.norm(x, weights.norm("layernorm"))
        self.save("vision", graph, tokens, graph.op("Gather", attention, 0, axis=1))


def _embedded(graph: Graph, weights: Weights, smooth: bool) -> str:
    """The class token, any registers, then the patches, with positions resized to their grid."""
    pixels = graph.input("pixels", np.uint8, SIDE, SIDE, 3)
    patches = graph.patches(pixels, PATCHES, _PATCH, _MEAN, _DEVIATION)
    patches = graph.linear(patches, weights.dense("embeddings.patch_embeddings.projection"))
    first, grid = np.split(weights["embeddings.position_embeddings"][0], [1])
    side, width = math.isqrt(len(grid)), grid.shape[1]
    # PyTorch's bicubic filter is another one when it antialiases.
    smoothed: dict[str, Any] = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    inputs = grid.T.reshape(1, width, side, side), "", "", [1, width, PATCHES, PATCHES]
    planes = graph.op("Resize", *inputs, mode="cubic", **(smoothed if smooth else {}))
    positions = graph.op("Transpose", graph.op("Flatten", planes, axis=2))
    leading = [weights["embeddings.cls_token"][0] + first]
    if "embeddings.register_tokens" in weights:
        leading.append(weights["embeddings.register_tokens"][0])
    return graph.op("Concat", *leading, graph.op("Add", patches, positions), axis=0)


def _block(weights: Weights, name: str, gated: bool) -> Block:
    from engine.networks.graph import Block

    up, down = ("weights_in", "weights_out") if gated else ("fc1", "fc2")
    scales = [weights[f"{name}.layer_scale{number}.lambda1"] for number in (1, 2)]
    return Block(
        attention_norm=weights.norm(f"{name}.norm1"),
        query=weights.dense(f"{name}.attention.attention.query"),
        key=weights.dense(f"{name}.attention.attention.key"),
        value=weights.dense(f"{name}.attention.attention.value"),
        output=weights.dense(f"{name}.attention.output.dense").scaled(scales[0]),
        mlp_norm=weights.norm(f"{name}.norm2"),
        up=weights.dense(f"{name}.mlp.{up}"),
        down=weights.dense(f"{name}.mlp.{down}").scaled(scales[1]),
    )
