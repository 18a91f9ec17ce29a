"""DINOv2 (Oquab et al., 2023) in 8-bit integers, straight from its weights. Every processor gives the same bits."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from scenedex_workers.arrays import Array
from scenedex_workers.extract.deep.arithmetic import HEAD_SIZE, MOST_TOKENS, attention, gelu, layer_norm
from scenedex_workers.extract.deep.linear import IntegerLinear
from scenedex_workers.extract.deep.tokens import pooled, thinned_rows
from scenedex_workers.learning.projection import unit

type Linear = Callable[[Array, Array], Callable[[Array], Array]]  # From weights and a bias to a layer.
type Weights = dict[str, Array]

_SCENE_WEIGHT = 1.5  # The mean patch's length beside the class token's. Chosen on 15-scene's even-numbered images.
_SETTINGS = ("config", "preprocessor_config")


class Dinov2Embedder:
    """It raises `ValueError` or `KeyError` for a model of another design. `linear` makes its linear layers."""

    def __init__(self, folder: Path, linear: Linear = IntegerLinear) -> None:
        # Any change to a vector's bits, here or in what this calls, needs another `Network.variant`.
        config, preparing = (json.loads((folder / f"{name}.json").read_text()) for name in _SETTINGS)
        design = config["model_type"], config["hidden_act"], config["hidden_size"] / config["num_attention_heads"]
        if design != ("dinov2", "gelu", HEAD_SIZE):
            raise ValueError("it is not a plain DINOv2")
        if not (preparing.get("do_normalize", True) and preparing.get("do_rescale", True)) or not math.isclose(
            preparing.get("rescale_factor", 1 / 255), 1 / 255
        ):
            raise ValueError("it takes pixels on another scale")
        self._patch, self._epsilon = config["patch_size"], config["layer_norm_eps"]
        self._side = preparing["crop_size"]["height"] // self._patch
        if self._side**2 >= MOST_TOKENS:
            raise ValueError("it has too many patches")
        weights = {name: np.asarray(each, np.float32) for name, each in load_file(folder / "model.safetensors").items()}
        mean, deviation = (np.repeat(preparing[name], self._patch**2) for name in ("image_mean", "image_std"))
        self._mean = np.rint(mean * 255 * 256) / 256
        projection, bias = _pair(weights, "embeddings.patch_embeddings.projection")
        # Pixels and weights that are multiples of powers of two have exact sums in float64, whatever their order.
        self._projection = (np.rint(projection.reshape(len(bias), -1) / (255 * deviation) * 2**32) / 2**32).T
        positions = weights["embeddings.position_embeddings"][0]
        self._start = np.vstack(
            [weights["embeddings.cls_token"][0] + positions[0], _resampled(positions[1:], self._side) + bias]
        )
        self._layers = [
            _Layer(_within(weights, f"encoder.layer.{number}."), linear, self._epsilon)
            for number in range(config["num_hidden_layers"])
        ]
        self._last_norm = _pair(weights, "layernorm")

    def crop(self, rgb: Array) -> Array:
        """The whole picture as a square. Pillow resizes in integers, alike on every processor."""
        side = self._side * self._patch
        return np.asarray(Image.fromarray(rgb).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=2))

    def embed(self, crops: Sequence[Array]) -> Array:
        objects, scenes = np.hsplit(pooled(np.stack([self._tokens(crop) for crop in crops])), 2)
        return unit(np.hstack([unit(objects), _SCENE_WEIGHT * unit(scenes)])).astype(np.float16)

    def _tokens(self, crop: Array) -> Array:
        patches = crop.reshape(self._side, self._patch, self._side, self._patch, 3).transpose(0, 2, 4, 1, 3)
        tokens = self._start.copy()
        tokens[1:] += (patches.reshape(self._side**2, -1) - self._mean) @ self._projection
        for number, layer in enumerate(self._layers):
            if number == len(self._layers) // 2:
                tokens = tokens[thinned_rows(len(tokens))]
            layer.add_to(tokens)
        return layer_norm(tokens, *self._last_norm, self._epsilon)


class _Layer:
    def __init__(self, weights: Weights, linear: Linear, epsilon: float) -> None:
        def normed(norm: str, *names: str) -> Callable[[Array], Array]:
            gain, shift = _pair(weights, norm)
            matrix, bias = map(np.concatenate, zip(*(_pair(weights, name) for name in names), strict=True))
            # A few inputs are far larger than the rest, and would take all 8 bits. The weights take on half of that
            # (SmoothQuant; Xiao et al., 2023), with the norm's gain standing in for an input's measured range.
            balance = np.sqrt(
                np.maximum(np.sqrt((matrix * matrix).mean(axis=0)), 1e-6) / np.maximum(np.abs(gain), 1e-3)
            )
            gain, shift, layer = gain * balance, shift * balance, linear(matrix / balance, bias)
            return lambda tokens: layer(layer_norm(tokens, gain, shift, epsilon))

        def scaled(name: str, scale: str) -> Callable[[Array], Array]:
            (matrix, bias), factors = _pair(weights, name), weights[f"{scale}.lambda1"]
            return linear(matrix * factors[:, None], bias * factors)

        self._into_attention = normed("norm1", *(f"attention.attention.{each}" for each in ("query", "key", "value")))
        self._from_attention = scaled("attention.output.dense", "layer_scale1")
        self._widen = normed("norm2", "mlp.fc1")
        self._narrow = scaled("mlp.fc2", "layer_scale2")

    def add_to(self, tokens: Array) -> None:
        tokens += self._from_attention(attention(self._into_attention(tokens)))
        tokens += self._narrow(gelu(self._widen(tokens)))


def _pair(weights: Weights, name: str) -> tuple[Array, Array]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _within(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}


def _resampled(positions: Array, side: int) -> Array:
    """A square grid's rows for a grid of another side, by the bicubic interpolation of the model's own code."""
    old = math.isqrt(len(positions))
    grid = positions.reshape(old, old, -1)
    centres = (np.arange(side) + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)[:, None]
    gap = np.abs(taps - centres)
    shares = np.where(gap <= 1, (1.25 * gap - 2.25) * gap * gap + 1, -0.75 * (((gap - 5) * gap + 8) * gap - 4))
    for _ in range(2):
        grid = (grid[taps.clip(0, old - 1)] * shares[..., None, None]).sum(axis=0).swapaxes(0, 1)
    return np.ascontiguousarray(grid.reshape(side * side, -1), np.float32)
