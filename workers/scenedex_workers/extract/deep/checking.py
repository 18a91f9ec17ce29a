"""Trying a pretrained model on a few pictures, before a collection adopts it."""

from dataclasses import replace

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.extract.deep.network import Embedder, cause_of, refusal
from scenedex_workers.extract.pretrained import Network

_SAME = 1e-3  # The distance between unit vectors that rounding to float16 can explain.


def checked(network: Network) -> Network:
    """The network, with whether it embeds text. It is refused unless it gives each picture one vector of its own."""
    embedder = Embedder(network)  # Not the process's shared one, since its weights are overwritten below.
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            fault = _picture_fault(embedder)
    except Exception as error:  # Each kind of model raises its own.
        fault = f"cannot embed a picture ({cause_of(error)})"
    if fault:
        raise refusal(network, fault)
    return replace(network, registers=embedder.registers, words=embedder.reads_words and _embeds_text(embedder))


def _picture_fault(embedder: Embedder) -> str | None:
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


def _embeds_text(embedder: Embedder) -> bool:
    """An image-text model that has lost its tokenizer or its text weights still serves for pictures."""
    try:
        first, again, other = (embedder.embed_text(text) for text in ("a lake", "a lake", "a city"))
    except Exception:
        return False
    return _same(first, again) and not _same(first, other)


def _same(first: Array, second: Array) -> bool:
    """Whether vectors differ by rounding at most. One that holds NaN is the same as no other."""
    return bool((np.linalg.norm(first.astype(np.float32) - second, axis=-1) <= _SAME).all())
