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
_LEFT_CELLS = np.r_[0, 2, 4, 5, 8, 9, 12, 13, 16, 17]  # Of the pyramid, and then the cell that mirrors each.
_RIGHT_CELLS = np.r_[1, 3, 7, 6, 11, 10, 15, 14, 19, 18]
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


def _gist_halves(blocks: Blocks) -> tuple[Array, Array]:
    """The left half and the mirrored right half, each as (n, scales, orientations, rows, 2)."""
    gist = blocks["gist"].astype(np.float32).reshape(-1, 4, 8, 4, 4)
    return gist[..., :2], gist[:, :, -np.arange(8), :, :1:-1]


def _folded_gist(blocks: Blocks) -> Array:
    folded: Array = np.sqrt(np.add(*_gist_halves(blocks)))
    return folded


def _paired_gist(blocks: Blocks, join: Callable[[Array, Array], Array]) -> Array:
    """Each cell joined to its mirror image, as (n, 8, 32). Fourth roots are whole numbers, as in `_rooted`."""
    left, right = (np.rint(1024 * np.sqrt(np.sqrt(half))) for half in _gist_halves(blocks))
    return np.ascontiguousarray(join(left, right).reshape(-1, 32, 8).transpose(0, 2, 1))


def _paired_pyramid(blocks: Blocks, code: str) -> Array:
    """The paper's 20 cells as 10 pairs, in which the right cell is mirrored onto the left."""
    cells = _pyramid(_grid(blocks, code))
    return _rooted(cells[:, _LEFT_CELLS] + cells[:, _RIGHT_CELLS].take(_CODES[code][1], axis=-1))


def _folded_mct9(blocks: Blocks) -> Array:
    return _rooted((blocks["mct9"] + blocks["mct9"][:, _RING_MIRROR])[:, None])


def _unfolded(root: Callable[[Array], Array], soften: Callable[[Array], Array]) -> tuple[Part, ...]:
    """The paper's parts, with each cell on its own."""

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


def _paper_code(name: str, weight: float) -> Part:
    return Part(name, lambda blocks: _paired_pyramid(blocks, name), weight=weight, ranking=1, components=20)


_UNFOLDED = {part.name: part for part in _unfolded(_rooted, np.sqrt)}
# Chosen on the images of 15-scene whose content hash is even.
_PAPER = (
    Part("mct9", _folded_mct9, weight=0.2, ranking=0.3, components=20),
    _paper_code("mct", 0.7),
    _paper_code("lmbp_lt", 1.2),
    _paper_code("llbp", 0.8),
    replace(_UNFOLDED["statistics"], weight=0.6),
    _UNFOLDED["contrast"],
    Part("gist_sums", lambda blocks: _paired_gist(blocks, np.add), weight=1.7, ranking=1, components=32),
    Part("gist_gaps", lambda blocks: abs(_paired_gist(blocks, np.subtract)), weight=0.3, ranking=0.1),
    _UNFOLDED["llbp_whole"],
)
_NOT_LLBP = [0, 5, 10, 15]  # The columns of `statistics` with the means and variances of the two LMBP-LT images.

LAYOUTS = {
    "paper": Layout(_PAPER, emphasis=0.5),
    "rich": Layout(
        (
            Part(
                "mct9",
                _folded_mct9,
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
    "gist": Layout((_UNFOLDED["gist"],)),
    "unfolded": Layout(tuple(_UNFOLDED.values())),
    "literal": Layout(_unfolded(np.rint, np.asarray), min_max=True),
    "no-llbp": Layout(
        tuple(
            replace(part, values=lambda blocks: blocks["statistics"][..., _NOT_LLBP])
            if part.name == "statistics"
            else part
            for part in _PAPER
            if "llbp" not in part.name
        ),
        emphasis=0.5,
    ),
}


def fitted_layout(name: str, arrays: Blocks) -> Layout:
    """The layout that these arrays were learned for. A `paper` model of format 1 is `unfolded`."""
    return LAYOUTS["unfolded" if name == "paper" and "pca.gist_sums" not in arrays else name]
