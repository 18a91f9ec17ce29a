"""What each descriptor is made of: its parts, their PCA sizes and their weights."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.vision.packing import unpack_counts


@dataclass(frozen=True)
class Part:
    """`values` gives (n, cells, m) from stored blocks. With `components`, one PCA serves all the cells.

    `weight` is the part's share of the SVM's kernel, and `ranking` its share of the search vector.
    Cross-validation may change the weight of an `adjustable` part. An `optional` one needs the block of its name.
    """

    name: str
    values: Callable[[Blocks], Array]
    _: KW_ONLY
    weight: float
    ranking: float
    components: int = 0
    adjustable: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Layout:
    """A dimension's weight within its part is its standard deviation to the power `emphasis`."""

    parts: tuple[Part, ...]
    _: KW_ONLY
    emphasis: float = 0.0
    min_max: bool = False

    def parts_in(self, blocks: Blocks) -> list[Part]:
        return [part for part in self.parts if not part.optional or part.name in blocks]


def _reordered_bits(order: list[int]) -> Array:
    codes = np.arange(2 ** len(order))
    return np.asarray(sum((codes >> source & 1) << target for target, source in enumerate(order)))


# Where each bin's count goes when the picture is mirrored left to right.
_RING_MIRROR = _reordered_bits([2, 1, 0, 7, 6, 5, 4, 3])
_LINE_MIRROR = np.r_[64:128, 0:64, 128:192, 192 + _reordered_bits([5, 4, 3, 2, 1, 0])]
_CODES = {"mct": (0, _RING_MIRROR), "lmbp_lt": (1, _RING_MIRROR), "llbp": (2, _LINE_MIRROR)}


def _rooted(counts: Array) -> Array:
    """Fourth roots of frequencies, as whole numbers: their sums are then exact in any order."""
    rooted: Array = np.rint(np.sqrt(np.sqrt(counts * (1024.0**4 / counts.sum(axis=-1, keepdims=True)))))
    return rooted


def _grid(blocks: Blocks, code: str) -> Array:
    packed = blocks["colours"] if code == "colours" else blocks["counts"][:, _CODES[code][0]]
    return unpack_counts(packed).reshape(len(packed), 4, 4, -1)


def _pyramid(grid: Array) -> Array:
    halves = grid[:, ::2] + grid[:, 1::2]
    quarters = halves[:, :, ::2] + halves[:, :, 1::2]
    return np.concatenate([quarters.reshape(len(grid), 4, -1), grid.reshape(len(grid), 16, -1)], axis=1)


def _folded_pyramid(grid: Array, mirror: Array | None) -> Array:
    """The right half mirrored onto the left: the whole picture, 2 bands and 8 cells."""
    right = grid[:, :, :1:-1]
    cells = (grid[:, :, :2] + (right if mirror is None else right.take(mirror, axis=-1))).reshape(len(grid), 8, -1)
    bands = cells.reshape(len(grid), 2, 4, -1).sum(axis=2)
    return np.concatenate([bands[:, :1] + bands[:, 1:], bands, cells], axis=1)


def _folded_gist(blocks: Blocks) -> Array:
    gist = blocks["gist"].astype(np.float32).reshape(-1, 4, 8, 4, 4)
    folded: Array = np.sqrt(gist[..., :2] + gist[:, :, -np.arange(8), :, :1:-1])
    return folded


def _paper(root: Callable[[Array], Array], soften: Callable[[Array], Array]) -> tuple[Part, ...]:
    def code(name: str) -> Part:
        return Part(name, lambda blocks: root(_pyramid(_grid(blocks, name))), weight=1, ranking=1, components=10)

    return (
        Part("mct9", lambda blocks: root(blocks["mct9"][:, None]), weight=0.3, ranking=0.3, components=20),
        *map(code, _CODES),
        Part("statistics", lambda blocks: blocks["statistics"], weight=0.5, ranking=0),
        Part("contrast", lambda blocks: soften(blocks["contrast"]), weight=0.15, ranking=0.1),
        Part("gist", lambda blocks: soften(blocks["gist"].astype(np.float32)), weight=1.5, ranking=1),
        Part("llbp_whole", lambda blocks: root(_grid(blocks, "llbp").sum(axis=(1, 2))), weight=0.8, ranking=0.5),
    )


def _rich_code(name: str) -> Part:
    return Part(
        name,
        lambda blocks: _rooted(_folded_pyramid(_grid(blocks, name), _CODES[name][1])),
        weight=1,
        ranking=0.7,
        components=32,
    )


_PAPER = _paper(_rooted, np.sqrt)
_NOT_LLBP = [0, 5, 10, 15]  # The columns of `statistics` with the means and variances of the two LMBP-LT images.

LAYOUTS = {
    "paper": Layout(_PAPER),
    "rich": Layout(
        (
            Part(
                "mct9",
                lambda blocks: _rooted((blocks["mct9"] + blocks["mct9"][:, _RING_MIRROR])[:, None]),
                weight=0.4,
                ranking=0.7,
                components=32,
            ),
            *map(_rich_code, _CODES),
            Part("statistics", lambda blocks: blocks["statistics"][:, :4], weight=0.1, ranking=0),
            Part("contrast", lambda blocks: np.sqrt(blocks["contrast"]), weight=0.15, ranking=0),
            Part("gist", _folded_gist, weight=0.8, ranking=0.7, optional=True),  # For models of format 1.
            Part("fisher", lambda blocks: blocks["fisher"], weight=4.5, ranking=7.5),
            Part(
                "colour",
                lambda blocks: _rooted(_folded_pyramid(_grid(blocks, "colours"), None)),
                weight=0.7,
                ranking=4,
                components=32,
                adjustable=True,
            ),
        ),
        emphasis=0.5,
    ),
    "deep": Layout(
        (Part("embedding", lambda blocks: blocks["embedding"].astype(np.float32), weight=1, ranking=1),), emphasis=1
    ),
    # The first paper's ablations, for `evaluate classify` only.
    "gist": Layout(tuple(part for part in _PAPER if part.name == "gist")),
    "literal": Layout(_paper(np.rint, np.asarray), min_max=True),
    "no-llbp": Layout(
        tuple(
            replace(part, values=lambda blocks: blocks["statistics"][..., _NOT_LLBP])
            if part.name == "statistics"
            else part
            for part in _PAPER
            if "llbp" not in part.name
        )
    ),
}
