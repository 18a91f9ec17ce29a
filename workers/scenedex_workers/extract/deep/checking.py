"""Trying a pretrained model on a few pictures, before a collection adopts it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.extract.deep import needing_libraries
from scenedex_workers.extract.deep.embedder import cause_of, refusal
from scenedex_workers.extract.deep.network import general_embedder, load
from scenedex_workers.extract.deep.weights import folder_of
from scenedex_workers.extract.pretrained import Network

if TYPE_CHECKING:
    from scenedex_workers.extract.deep.general import GeneralEmbedder

_LEAST_COSINE = 0.98  # Of a vector in 8 bits to the one in float32. The default model's are about 0.997.
_SAME = 1e-3  # The distance between unit vectors that rounding to float16 can explain.


def checked(network: Network) -> Network:
    """The network, with how it runs and whether it embeds text.

    It is refused unless it gives each picture one vector of its own.
    """
    if _suits_int8(network):
        return replace(network, int8=True)
    embedder = general_embedder(network)  # Not the process's shared one, since its weights are overwritten below.
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            fault = _picture_fault(embedder)
    except Exception as error:  # Each kind of model raises its own.
        fault = f"cannot embed a picture ({cause_of(error)})"
    if fault:
        raise refusal(network, fault)
    return replace(network, registers=embedder.registers, words=embedder.reads_words and _embeds_text(embedder))


def _suits_int8(network: Network) -> bool:
    """Whether it is a sound DINOv2 that 8 bits change little, on two photos that every install has."""
    from sklearn.datasets import load_sample_images

    with needing_libraries():
        from scenedex_workers.extract.deep.dinov2 import Dinov2Embedder
    try:
        with np.errstate(all="raise", under="ignore"):
            plain, rounded = Dinov2Embedder(folder_of(network), _float_linear), load(replace(network, int8=True))
            crops = [plain.crop(photo) for photo in load_sample_images().images]
            wanted, vectors = (each.embed(crops).astype(np.float32) for each in (plain, rounded))
    except Exception:  # transformers runs it instead, or names what is wrong with it.
        return False
    return bool((wanted * vectors).sum(axis=1).min() >= _LEAST_COSINE) and not _same(vectors[0], vectors[1])


def _float_linear(weights: Array, bias: Array) -> Callable[[Array], Array]:
    return lambda tokens: tokens @ weights.T + bias


def _picture_fault(embedder: GeneralEmbedder) -> str | None:
    # Their shapes differ, because a model that keeps a picture's shape cannot take a batch.
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    crops = [embedder.crop(noise), embedder.crop(np.zeros((96, 64, 3), np.uint8))]
    vectors = embedder.embed(crops)
    if not np.isfinite(vectors).all():
        return "gives vectors that are not numbers"
    # transformers fills missing weights at random, so each worker would have its own. Unused ones, such as
    # the pooler that ViT classifiers lack, do no harm. NaN reaches the vectors from exactly those that are used.
    embedder.fill_missing_weights(np.nan)
    again = embedder.embed(crops)
    if embedder.missing_weights and not np.isfinite(again).all():
        missing = embedder.missing_weights
        return f"lacks weights that it needs, which would be random ({len(missing)} missing, such as {missing[0]})"
    if not _same(vectors, again):
        return "embeds at random: the same picture gave two different vectors"
    if _same(vectors[0], vectors[1]):
        return "gives different pictures the same vector"
    return None


def _embeds_text(embedder: GeneralEmbedder) -> bool:
    """An image-text model that has lost its tokenizer or its text weights still serves for pictures."""
    try:
        first, again, other = (embedder.embed_text(text) for text in ("a lake", "a lake", "a city"))
    except Exception:
        return False
    return _same(first, again) and not _same(first, other)


def _same(first: Array, second: Array) -> bool:
    """Whether vectors differ by rounding at most. One that holds NaN is the same as no other."""
    return bool((np.linalg.norm(first.astype(np.float32) - second, axis=-1) <= _SAME).all())
