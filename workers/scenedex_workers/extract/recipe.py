"""A collection's feature set and settings, and the block families that follow from them."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_workers.extract.families import FAMILIES, SETS, Family
from scenedex_workers.extract.pretrained import Network
from scenedex_workers.vision.corner_settings import QUICK, CornerMethod

NEEDS_TEXT_MODEL = (
    "words need an image-text model; run `scenedex fit --features deep --model google/siglip-base-patch16-224`"
)


@dataclass(frozen=True)
class Recipe:
    """What is computed for each image. With `gist`, `rich` has GIST too, as it had in format 1."""

    features: str = "rich"
    corners: CornerMethod = QUICK
    network: Network | None = None
    gist: bool = False

    def __post_init__(self) -> None:
        if self.features not in SETS:
            raise UsageError(f"there is no feature set {self.features!r}; choose {', '.join(SETS)}")

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> Recipe:
        stored = stored or {}
        return msgspec.convert({"gist": stored.get("features") == "rich"} | stored, cls)

    @classmethod
    def of_model(cls, stored: dict[str, Any]) -> Recipe:
        """A model's recipe, if today's extractors are those that it was fitted with."""
        recipe = cls.of(stored)
        if not recipe.is_stored_as(stored):
            raise NotFoundError("the model was fitted on the features of another release; run `scenedex fit`")
        return recipe

    def stored(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self), families=self.indexed_families)

    def is_stored_as(self, stored: dict[str, Any]) -> bool:
        """Whether `stored` is this recipe, with today's extractors. Format 1 names none, since all were at 1."""
        first = [re.sub(r"@\d+", "@1", family) for family in self.indexed_families]
        return Recipe.of(stored) == self and stored.get("families", first) == self.indexed_families

    @property
    def corner_family(self) -> str:
        return FAMILIES["corners"].name_in(self)

    @property
    def descriptor_families(self) -> list[str]:
        """The families that the descriptor is made from."""
        return [
            family.name_in(self)
            for name, family in FAMILIES.items()
            if self.features in family.describes or (self.gist and name == "gist")
        ]

    @property
    def indexed_families(self) -> list[str]:
        """The families that a segment is made from."""
        return [family.name_in(self) for family in FAMILIES.values() if family.indexed] + self.descriptor_families

    @property
    def families(self) -> list[str]:
        """The families that every image must have."""
        return [family.name_in(self) for family in self._stored if not family.optional]

    @property
    def computed_families(self) -> list[str]:
        return [family.name_in(self) for family in self._stored]

    @property
    def _stored(self) -> list[Family]:
        return [family for family in FAMILIES.values() if self.features in family.stored_by]


@dataclass(frozen=True, kw_only=True)
class RecipeChange:
    """What a user asks to change in a collection's recipe. `model` is a pretrained model's hub name or folder."""

    features: str | None = None
    model: str | None = None
    corners: CornerMethod | None = None

    def __post_init__(self) -> None:
        if Recipe(self.features or "deep").features != "deep" and self.model:
            raise UsageError("a model goes with `--features deep`")
        if isinstance(self.corners, str) and self.corners != QUICK:
            raise UsageError(f"corners takes a CornerSettings or {QUICK!r}, and not {self.corners!r}")
