"""From decoded pictures to the stored form of each block family. Ingest and queries both come through here."""

from collections.abc import Container

from scenedex_storage.errors import UnreadableImageError
from scenedex_storage.format.columns import Table
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.extract.families import FAMILIES
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.extract.views import Views
from scenedex_workers.media.decoding import decode_named


class Extraction:
    """Collects the given families of a recipe, picture by picture."""

    def __init__(self, recipe: Recipe, families: Container[str]) -> None:
        self._recipe = recipe
        self._families = {name: each for each in FAMILIES.values() if (name := each.name_in(recipe)) in families}
        self._pictures: list[dict[str, Blocks]] = []
        for family in self._families.values():
            family.prepare(recipe)

    def add(self, rgb: Array, views: Views | None = None) -> None:
        """Add a picture, with its `views` if some are made already. If this raises, the extraction is as it was."""
        views = views or Views(rgb)
        self._pictures.append({name: family.compute(views, self._recipe) for name, family in self._families.items()})

    def add_file(self, data: bytes, name: str) -> None:
        """Decode and add a query. Any error names the file."""
        picture = decode_named(data, name)
        try:
            self.add(picture.rgb, Views(picture.rgb, picture.in_detail))
        except Exception as error:
            raise UnreadableImageError(f"{name}: {feature_fault(error)}") from error

    def table(self) -> Table:
        return {
            f"{name}/{block}": family.join([picture[name][block] for picture in self._pictures], self._recipe)
            for name, family in self._families.items()
            for block in self._pictures[0][name]
        }


def feature_fault(error: Exception) -> str:
    """The cause to give for an image on which the feature code raised."""
    return f"its features could not be computed ({type(error).__name__}: {' '.join(str(error).split())})"
