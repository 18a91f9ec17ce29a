"""Feature sets, and the block families that each one stores.

A family's name holds its extractor's version and settings, so blocks that were computed
differently are never compared. A column is named `family/block`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from scenedex_storage.errors import UsageError
from scenedex_storage.format.shards import THUMBNAIL
from scenedex_workers.vision.corner_settings import CornerSettings

PATTERNS = "patterns@1"
GIST = "gist@1"
GRADIENTS = "gradients@1"
COLOUR = "colour@1"
SETS = ("paper", "rich", "deep")
DEFAULT_MODEL = "facebook/dinov2-small"
OTHER_RELEASE = "the model was fitted on the features of another release; run `scenedex fit`"
NEEDS_TEXT_MODEL = (
    "words need an image-text model; run `scenedex fit --features deep --model google/siglip-base-patch16-224`"
)


@dataclass(frozen=True)
class Network:
    """A pretrained model: its hub name or folder, its hub revision, and a hash of its weights.

    `words` says whether it embeds text too.
    """

    name: str
    revision: str | None
    weights: str
    words: bool = False


@dataclass(frozen=True)
class Recipe:
    """What is computed for each image."""

    features: str = "rich"
    corners: CornerSettings = field(default_factory=CornerSettings)
    network: Network | None = None

    def __post_init__(self) -> None:
        if self.features not in SETS:
            raise UsageError(f"there is no feature set {self.features!r}; choose {', '.join(SETS)}")

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> "Recipe":
        return msgspec.convert(stored or {}, cls)

    def stored(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self), families=self.indexed_families)

    def is_stored_as(self, stored: dict[str, Any]) -> bool:
        """Whether `stored` is this recipe, with today's extractors. Format 1 names none, since all were at 1."""
        first = [re.sub(r"@\d+", "@1", family) for family in self.indexed_families]
        return Recipe.of(stored) == self and stored.get("families", first) == self.indexed_families

    @property
    def corner_family(self) -> str:
        settings = self.corners
        return f"corners@1,{settings.working_size},{settings.spatial:g},{settings.colour:g},{settings.min_region}"

    @property
    def descriptor_families(self) -> list[str]:
        """The families that the descriptor is made from."""
        if self.network:
            return [f"embedding@1,{self.network.weights}"]
        return [PATTERNS, GIST] if self.features == "paper" else [PATTERNS, GIST, GRADIENTS, COLOUR]

    @property
    def indexed_families(self) -> list[str]:
        """The families that a segment is made from."""
        return [self.corner_family, *self.descriptor_families]

    @property
    def families(self) -> list[str]:
        contained = Recipe("rich").descriptor_families if self.network else []
        return [THUMBNAIL, self.corner_family, *contained, *self.descriptor_families]


def by_block(table: dict[str, Any]) -> dict[str, Any]:
    """A table's columns without their families' names."""
    return {name.rpartition("/")[2]: column for name, column in table.items()}
