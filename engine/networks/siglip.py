"""SigLIP and SigLIP 2 (Zhai et al., 2023; Tschannen et al., 2025): pictures and texts in one space.

The model pools a picture's patches with one layer of attention. Run on some of them, that layer
gives a region's vector in the same space (TextRegion: Xiao et al., 2025).
"""

from __future__ import annotations

import functools
import re
import shutil
import string
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sentencepiece
from PIL import Image

from engine.arrays import Floats, Pixels
from engine.embeddings import DIMENSION
from engine.features.tokens import rotation, squeezed, unit
from engine.networks.checkpoint import MissingFileError
from engine.networks.network import Network

if TYPE_CHECKING:
    from engine.networks.graph import Graph, Weights

# What a config.json means by leaving a setting out.
_DEFAULTS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
    "image_size": 224,
    "patch_size": 16,
}
_TOKENIZER, _FIRST_TOKENIZER = "tokenizer.model", "spiece.model"  # of SigLIP 2, and of SigLIP

# A few patches would take nearly all of a region's attention, so it is flattened.
_REGION_SHARPNESS = 0.5

# What all pictures share, and all texts, says nothing about any one. These samples measure it.
_SAMPLES = Path(__file__).with_name("samples.jpg")  # squares, side by side
_NOUNS = (
    "man hair trousers gloves sky sea waterfall ice bush fire pavement roof tower market airport "
    "statue desk mirror bucket map balloon machine camera plate bread rice tomato biscuit deer "
    "chicken turtle helicopter logo metal bathroom village wedding"
)


class Patches(NamedTuple):
    """What the network makes of one picture. Patches run row by row over a square."""

    tokens: Floats  # (patches, width)
    logits: Floats  # (patches, heads): how much the pooling attends to each
    values: Floats  # (patches, width): what it reads from each


class Calibration(NamedTuple):
    """Facts about one model's space."""

    side: np.ndarray  # of its pictures, in pixels
    length: np.ndarray  # of its texts, in tokens
    axes: Floats  # (width, DIMENSION): a rotation that evens out the channels
    picture: Floats  # the mean of pictures' unit vectors,
    region: Floats  # of regions',
    text: Floats  # and of texts'


class Siglip(Network):
    family = "SigLIP model of a fixed size: choose one like google/siglip2-base-patch16-256"

    @staticmethod
    def suits(config: dict[str, Any]) -> bool:
        return config["model_type"] == "siglip"

    @functools.cached_property
    def calibration(self) -> Calibration:
        with np.load(self.folder / "calibration.npz") as arrays:
            return Calibration(**arrays)

    def see(self, pixels: Pixels) -> Patches:
        """The patches of a picture of any shape."""
        return Patches(*self.run("vision", pixels=squeezed(pixels, int(self.calibration.side))))

    def pool(self, patches: Patches, masks: Floats) -> Floats:
        """The unit vector of each mask (regions, patches), and last that of the whole picture."""
        logits = (patches.logits - patches.logits.max(axis=0)).T[:, None].clip(min=-60)
        attention = np.hstack([masks * np.exp(_REGION_SHARPNESS * logits), np.exp(logits)])
        attention /= attention.sum(axis=2, keepdims=True)
        return unit(self.run("pooling", attention=attention, values=patches.values)[0])

    def tokenize(self, text: str) -> list[int]:
        """A text's tokens as the model was trained on them, less its end and padding."""
        text = re.sub("[\ud800-\udfff]", " ", text).lower()  # undecodable bytes of a command
        if self._is_first_generation:
            text = text.translate(str.maketrans("", "", string.punctuation))
        return self._tokenizer.encode(" ".join(text.split()))[: self.calibration.length - 1]

    def read(self, tokens: list[int]) -> Floats:
        """The unit vector of a text."""
        end = self._tokenizer.eos_id()
        padding = end if self._is_first_generation else self._tokenizer.pad_id()
        padded = [*tokens, end, *[padding] * int(self.calibration.length - 1 - len(tokens))]
        return unit(self.run("text", tokens=self._table[padded].astype(np.float32))[0][0])

    @functools.cached_property
    def _is_first_generation(self) -> bool:
        return (self.folder / _FIRST_TOKENIZER).exists()

    @functools.cached_property
    def _tokenizer(self) -> sentencepiece.SentencePieceProcessor:
        name = _FIRST_TOKENIZER if self._is_first_generation else _TOKENIZER
        return sentencepiece.SentencePieceProcessor(model_proto=(self.folder / name).read_bytes())

    @functools.cached_property
    def _table(self) -> np.ndarray:
        """Half of the model's bytes, of which a text needs a few rows."""
        return np.load(self.folder / "tokens.npy", mmap_mode="r")

    def convert(self, config: dict[str, Any], weights: Weights) -> None:
        try:
            tokenizer = self.checkpoint.file(_TOKENIZER)
        except MissingFileError as missing:
            try:
                tokenizer = self.checkpoint.file(_FIRST_TOKENIZER)
            except MissingFileError:
                raise missing from None
        shutil.copyfile(tokenizer, self.folder / tokenizer.name)
        vision, text = (_DEFAULTS | config.get(f"{it}_config", {}) for it in ("vision", "text"))
        self._convert_vision(vision, weights)
        self._convert_pooling(vision, weights)
        length = self._convert_text(text, weights)
        self._calibrate(vision["image_size"], length, len(weights["vision_model.head.probe"].T))

    def _graph(self, config: dict[str, Any]) -> Graph:
        from engine.networks.graph import Graph

        return Graph(
            quantised=self.quantised,
            heads=config["num_attention_heads"],
            epsilon=config["layer_norm_eps"],
            activation=config["hidden_act"],
        )

    def _convert_vision(self, config: dict[str, Any], weights: Weights) -> None:
        from engine.networks.graph import Dense

        graph, side, patch = self._graph(config), config["image_size"], config["patch_size"]
        x = graph.input("pixels", np.uint8, side, side, 3)
        x = graph.patches(x, side // patch, patch, mean=[0.5] * 3, spread=[0.5] * 3)
        x = graph.linear(x, weights.dense("vision_model.embeddings.patch_embedding"))
        x = _encoded(graph, x, weights, "vision_model", config["num_hidden_layers"])
        tokens = graph.norm(x, weights.norm("vision_model.post_layernorm"))

        # The pooling's one query is a constant, so each head's logit is linear in a token.
        parts = (weights[f"vision_model.head.attention.in_proj_{it}"] for it in ("weight", "bias"))
        query, key, value = map(Dense, *(np.split(part, 3) for part in parts))
        heads = config["num_attention_heads"]
        probe = query.weight @ weights["vision_model.head.probe"].ravel() + query.bias
        key = key.scaled(probe * (len(probe) / heads) ** -0.5)
        logits = graph.op("MatMul", tokens, key.weight.reshape(heads, -1, len(probe)).sum(axis=1).T)
        self.save("vision", graph, tokens, logits, graph.linear(tokens, value))

    def _convert_pooling(self, config: dict[str, Any], weights: Weights) -> None:
        graph, heads, name = self._graph(config), config["num_attention_heads"], "vision_model.head"
        attention = graph.input("attention", np.float32, heads, "regions", "patches")
        values = graph.input("values", np.float32, "patches", "width")
        x = graph.attend(attention, graph.split_heads(values, heads))
        x = graph.linear(x, weights.dense(f"{name}.attention.out_proj"))
        mlp = weights.dense(f"{name}.mlp.fc1"), weights.dense(f"{name}.mlp.fc2")
        self.save("pooling", graph, graph.mlp(x, weights.norm(f"{name}.layernorm"), *mlp))

    def _convert_text(self, config: dict[str, Any], weights: Weights) -> int:
        """Returns the number of tokens that a text is padded to."""
        weights.save_table(
            "text_model.embeddings.token_embedding.weight", self.folder / "tokens.npy"
        )
        length, width = weights["text_model.embeddings.position_embedding.weight"].shape
        graph = self._graph(config)
        x = graph.input("tokens", np.float32, length, width)
        x = _encoded(graph, x, weights, "text_model", config["num_hidden_layers"])
        last = graph.norm(graph.op("Gather", x, [-1]), weights.norm("text_model.final_layer_norm"))
        self.save("text", graph, graph.linear(last, weights.dense("text_model.head")))
        return length

    def _calibrate(self, side: int, length: int, width: int) -> None:
        axes, zero = rotation(width, DIMENSION), np.zeros(width, np.float32)
        self.calibration = Calibration(np.array(side), np.array(length), axes, zero, zero, zero)
        sheet, pooled = np.asarray(Image.open(_SAMPLES)), []
        for sample in np.hsplit(sheet, sheet.shape[1] // len(sheet)):
            patches = self.see(sample)
            count = len(patches.tokens)
            runs = np.arange(count) // 4 == np.arange(count // 4)[:, None]
            pooled.append(self.pool(patches, runs.astype(np.float32)))
        means = np.mean(pooled, axis=0)
        text = np.mean([self.read(self.tokenize(noun)) for noun in _NOUNS.split()], axis=0)
        found = self.calibration._replace(
            picture=means[-1], region=means[:-1].mean(axis=0), text=text
        )
        np.savez(self.folder / "calibration.npz", **found._asdict())


def _encoded(graph: Graph, x: str, weights: Weights, tower: str, layers: int) -> str:
    """Add the positions, and run either tower's layers."""
    from engine.networks.graph import Block

    x = graph.op("Add", x, weights[f"{tower}.embeddings.position_embedding.weight"])
    for name in (f"{tower}.encoder.layers.{layer}" for layer in range(layers)):
        block = Block(
            attention_norm=weights.norm(f"{name}.layer_norm1"),
            query=weights.dense(f"{name}.self_attn.q_proj"),
            key=weights.dense(f"{name}.self_attn.k_proj"),
            value=weights.dense(f"{name}.self_attn.v_proj"),
            output=weights.dense(f"{name}.self_attn.out_proj"),
            mlp_norm=weights.norm(f"{name}.layer_norm2"),
            up=weights.dense(f"{name}.mlp.fc1"),
            down=weights.dense(f"{name}.mlp.fc2"),
        )
        x, _ = graph.block(x, block)
    return x
