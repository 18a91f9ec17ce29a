"""Fitted models as store objects: plain arrays and JSON, so loading one runs no code."""

from dataclasses import dataclass

import numpy as np

from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.objects import Objects, Ref
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.classifier import Tables, softmax
from scenedex_workers.learning.familiarity import Familiarity, ceiling, variety
from scenedex_workers.learning.projection import Projection

_FAMILIARITY = "familiarity/"
_HALVED = ("basis", "heights")  # The largest arrays are stored as float16. Each result sums thousands of their values.


@dataclass(frozen=True)
class Classifier:
    """One from a format 1 store has no `familiarity`, and takes every image for known."""

    labels: list[str]
    tables: Tables
    familiarity: Familiarity | None

    def classify(self, projection: Projection, blocks: Blocks) -> tuple[Array, Array]:
        """The confidence in each label, (n, labels), and which images are unknown. Every caller comes through here."""
        descriptors = projection.descriptors(blocks)
        chances = softmax(self.tables.scores(descriptors))
        if not self.familiarity:
            return chances, np.zeros(len(chances), bool)
        excess = self.familiarity.excess(descriptors, variety(blocks))
        return chances * np.minimum(ceiling(excess) / chances.max(axis=1), 1)[:, None], excess > 0


def save_projection(objects: Objects, projection: Projection) -> Ref:
    return objects.write("models", _with_precision(projection.arrays, np.float16), projection.layout)


def load_projection(objects: Objects, key: str) -> Projection:
    def parse(packed: Bundle) -> Projection:
        return Projection(packed.meta(str), _with_precision(packed.table(), np.float32))

    return objects.cache.get([key], parse)[0]


def save_classifier(objects: Objects, classifier: Classifier, review: Blocks) -> Ref:
    """`review` holds what cross-validation made of each training image."""
    tables = classifier.tables
    arrays = _with_precision(vars(tables), np.float16)
    if classifier.familiarity:
        arrays |= {_FAMILIARITY + name: array for name, array in classifier.familiarity.arrays.items()}
    arrays |= {f"review/{name}": column for name, column in review.items()}
    return objects.write("models", arrays, classifier.labels, compress={_FAMILIARITY + "exemplars"})


def load_classifier(objects: Objects, key: str) -> Classifier:
    def parse(packed: Bundle) -> Classifier:
        table = packed.table()
        learned = {name.removeprefix(_FAMILIARITY): table[name] for name in table if name.startswith(_FAMILIARITY)}
        tables = Tables(table["top"], np.asarray(table["heights"], np.float32), table["bias"])
        return Classifier(packed.meta(list[str]), tables, Familiarity(learned) if learned else None)

    return objects.cache.get([key], parse)[0]


def _with_precision(arrays: Blocks, dtype: type[np.floating]) -> Blocks:
    return {name: np.asarray(array, dtype) if name in _HALVED else array for name, array in arrays.items()}
