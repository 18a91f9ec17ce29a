"""From stored blocks to the SVM's descriptor and to the search vector.

Each image is multiplied on its own, so its result does not depend on which others share its batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.fisher import Vocabulary
from scenedex_workers.learning.layouts import LAYOUTS, Part, fitted_layout
from scenedex_workers.learning.sampling import SAMPLE
from scenedex_workers.learning.threads import in_parallel

_CLIP = 2.75  # Standard deviations on each side of the mean that a descriptor's byte spans.
_VECTOR = 128  # Values in a search vector.
_DEEP_VECTOR = 256  # The same for an embedding.
_WHITENING = 0.2  # Each search axis is divided by its variance to this power. 0.5 would whiten fully.
_GAP_SAMPLE = 500  # Images among which the usual gap is measured.
_CHUNK = 32  # Images at a time.
_BAND = 256  # Rows of a matrix product that one thread takes.


def moments(layout: str, blocks: Blocks) -> Blocks:
    """Sums for each part's PCA. They add up across shards, exactly."""
    sums: Blocks = {}
    for chunk in _chunks(blocks):
        for part in LAYOUTS[layout].parts:
            if part.components:
                values = part.values(chunk)
                rows = np.ones((values.size // values.shape[-1], values.shape[-1] + 1))
                rows[:, :-1] = values.reshape(len(rows), -1)
                sums[part.name] = sums.get(part.name, 0) + rows.T @ rows
    return sums


@dataclass(frozen=True)
class Projection:
    """A fitted layout. `arrays` is everything that was learned."""

    layout: str
    arrays: Blocks

    @classmethod
    def fit(cls, layout: str, sums: Blocks, sample: Blocks, *, search_weights: Sequence[float] = (1,)) -> Projection:
        """Fit PCA from `moments`, and everything else from a sample of the same images.

        `search_weights` are factors on an embedding's values, for the search vector alone.
        """
        parts = LAYOUTS[layout].parts_in(sample)
        arrays = {
            f"pca.{part.name}": _principal_axes(sums[part.name], part.components) for part in parts if part.components
        }
        if any(part.name == "fisher" for part in parts):
            vocabulary = Vocabulary.learn(sample["grid"])
            arrays |= {
                f"words.{field.name}": getattr(vocabulary, field.name).astype(float32) for field in fields(vocabulary)
            }
        reducing = cls(layout, arrays)
        values = [np.vstack(pieces) for pieces in zip(*in_parallel(reducing._reduced, _chunks(sample)), strict=True)]
        scaling = [reducing._scaling(part, columns) for part, columns in zip(parts, values, strict=True)]
        scaled = cls(layout, arrays | {name: np.concatenate([each[name] for each in scaling]) for name in scaling[0]})
        descriptors = scaled._quantised(values)
        based = replace(scaled, arrays=scaled.arrays | scaled._search_basis(descriptors, sample, search_weights))
        usual_gap = based._usual_gap(sample["embedding"] if layout == "deep" else descriptors)
        return replace(
            based, arrays=based.arrays | {"usual_gap": np.array([usual_gap]), "images": np.array([len(descriptors)])}
        )

    @classmethod
    def fit_on(cls, layout: str, blocks: Blocks) -> Projection:
        """Fit on images that are all in memory."""
        count = len(next(iter(blocks.values())))
        sample = np.sort(np.random.default_rng(0).permutation(count)[:SAMPLE])
        return cls.fit(layout, moments(layout, blocks), {name: block[sample] for name, block in blocks.items()})

    @property
    def dimensions(self) -> int:
        return len(self.arrays["low"])

    def descriptors(self, blocks: Blocks) -> Array:
        """(n, dimensions) uint8. The SVM's kernel weighs them by `arrays["weights"]`."""
        return np.vstack(in_parallel(lambda chunk: self._quantised(self._reduced(chunk)), _chunks(blocks)))

    def vectors(self, blocks: Blocks) -> Array:
        """Unit float32 vectors to rank by."""
        return self.search_columns(blocks)[0]

    def search_columns(self, blocks: Blocks) -> tuple[Array, Array]:
        """The vectors, and for each the factor that makes one minus its cosine to another image a *gap*.

        A unit vector has lost how far its image lies from the collection's middle. The farther out, the more the
        same angle means. Two random images of the collection have a gap of about 1.
        """
        vectors, squared_lengths = self._located(
            blocks["embedding"] if self.layout == "deep" else self.descriptors(blocks)
        )
        if "usual_gap" not in self.arrays:  # Format 1.
            return vectors, np.ones(len(vectors), float32)
        return vectors, (squared_lengths / self.arrays["usual_gap"]).astype(float32)

    def _located(self, source: Array) -> tuple[Array, Array]:
        centred = source - self.arrays["centre"]
        weighted = centred if self.layout == "deep" else centred * self.arrays["ranking"]
        return unit((centred[:, None] @ self.arrays["basis"])[:, 0]), np.square(weighted).sum(axis=1)

    def _usual_gap(self, source: Array) -> float:
        vectors, squared_lengths = self._located(source[:: len(source) // _GAP_SAMPLE + 1])
        gaps = squared_lengths[:, None] * (1 - vectors @ vectors.T)
        # The mean, since most pairs may be copies of one picture. A single picture has no gap, and any will do.
        return float(gaps.sum() / max(gaps.size - len(gaps), 1)) if gaps.max() > 1e-6 else 1.0

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        words = {name.removeprefix("words."): array for name, array in self.arrays.items() if name.startswith("words.")}
        return Vocabulary(**words) if words else None

    def _reduced(self, blocks: Blocks) -> list[Array]:
        if self._vocabulary:
            blocks = blocks | {"fisher": self._vocabulary.encode(blocks["grid"])}
        reduced = []
        for part in fitted_layout(self.layout, self.arrays).parts_in(blocks):
            values = part.values(blocks)
            if part.components:
                values = values @ self.arrays[f"pca.{part.name}"]
            reduced.append(values.reshape(len(values), -1))
        return reduced

    def _quantised(self, reduced: list[Array]) -> Array:
        steps = (np.hstack(reduced) - self.arrays["low"]) / self.arrays["step"]
        quantised: Array = np.rint(steps.clip(0, 255)).astype(np.uint8)
        return quantised

    def _scaling(self, part: Part, values: Array) -> Blocks:
        layout = LAYOUTS[self.layout]
        spread = values.std(axis=0)
        spread += 1e-3 * spread.mean() + 1e-6 * abs(values).mean() + 1e-9
        low, span = values.mean(axis=0) - _CLIP * spread, 2 * _CLIP * spread
        weights = part.weight * spread**layout.emphasis / (spread**layout.emphasis).sum()
        if layout.min_max:
            low, span, weights = values.min(axis=0), np.ptp(values, axis=0) + 1e-9, np.ones_like(spread)
        return {
            "low": low,
            "step": span / 255,
            "weights": weights,
            "adjustable": np.full(len(low), part.adjustable),
            "ranking": np.sqrt(part.ranking * spread / spread.sum()),
        }

    def _search_basis(self, descriptors: Array, sample: Blocks, search_weights: Sequence[float]) -> Blocks:
        if self.layout == "deep":
            # Plain cosine serves an embedding best, and keeps it comparable with a text's.
            weights = np.array(search_weights, float32)
            basis = weights[:, None] * _leading_axes(sample["embedding"] * weights, _DEEP_VECTOR)[0]
            centre = np.zeros(len(basis))
        else:
            centre = descriptors.mean(axis=0, dtype=float32)
            axes, variances = _leading_axes((descriptors - centre) * self.arrays["ranking"], _VECTOR)
            # A few images say little about the variance along each axis, so they are whitened less.
            floor = variances.mean() * (0.01 + (_VECTOR / len(descriptors)) ** 2) + 1e-9
            basis = self.arrays["ranking"][:, None] * axes / (variances + floor) ** _WHITENING
        # A rotation changes no cosine, and spreads the variance evenly for the index's quantiser.
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(basis.shape[1],) * 2))[0]
        return {"centre": centre.astype(float32), "basis": (basis @ rotation).astype(float32)}


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), float32(1e-12))
    return scaled


def _chunks(blocks: Blocks) -> Iterator[Blocks]:
    """A few images at a time, so that the intermediate arrays stay in the cache."""
    dense = {name: block for name, block in blocks.items() if isinstance(block, np.ndarray)}
    for start in range(0, len(next(iter(dense.values()))), _CHUNK):
        yield {name: block[start : start + _CHUNK] for name, block in dense.items()}


def _principal_axes(sums: Array, components: int) -> Array:
    mean = sums[-1, :-1] / sums[-1, -1]
    axes = np.linalg.eigh(sums[:-1, :-1] / sums[-1, -1] - np.outer(mean, mean))[1]
    return np.ascontiguousarray(axes[:, : -components - 1 : -1], float32)


def _leading_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """Subspace iteration. Axes that the rows leave open stay random, which still tells later images apart."""
    from scipy.linalg import qr  # NumPy's works in float64, at a third of the speed.

    axes = np.random.default_rng(0).normal(size=(rows.shape[1], min(count + 16, rows.shape[1]))).astype(float32)
    ridge = 1e-6 * float(np.square(rows).sum()) + 1e-9
    bands = [rows[start : start + _BAND] for start in range(0, len(rows), _BAND)]
    for _ in range(3):
        axes = qr(sum(in_parallel(partial(_scattered, axes), bands)) + ridge * axes, mode="economic")[0]
    along = (rows @ axes).astype(float)
    variances, turn = np.linalg.eigh(along.T @ along / len(rows))
    return axes @ turn[:, : -count - 1 : -1], np.maximum(variances[: -count - 1 : -1], 0)


def _scattered(axes: Array, rows: Array) -> Array:
    product: Array = rows.T @ (rows @ axes)
    return product
