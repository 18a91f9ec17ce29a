"""Fitted models as store objects: plain arrays and JSON, so loading one runs no code."""

from dataclasses import dataclass

from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.objects import Objects, Ref
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.classifier import Tables, softmax
from scenedex_workers.learning.projection import Projection


@dataclass(frozen=True)
class Classifier:
    labels: list[str]
    tables: Tables

    def probabilities(self, projection: Projection, blocks: Blocks) -> Array:
        """Calibrated (n, labels). `classify` and `evaluate classify` both come through here."""
        return softmax(self.tables.scores(projection.descriptors(blocks)))


def save_projection(objects: Objects, projection: Projection) -> Ref:
    return objects.write("models", projection.arrays, projection.layout)


def load_projection(objects: Objects, key: str) -> Projection:
    return objects.cache.get([key], lambda packed, table: Projection(packed.meta(str), table))[0]


def save_classifier(objects: Objects, classifier: Classifier, review: Blocks) -> Ref:
    """`review` holds what cross-validation made of each training image."""
    tables = classifier.tables
    arrays = {"top": tables.top, "heights": tables.heights, "bias": tables.bias}
    return objects.write(
        "models", arrays | {f"review/{name}": column for name, column in review.items()}, classifier.labels
    )


def load_classifier(objects: Objects, key: str) -> Classifier:
    def parse(packed: Bundle, table: Blocks) -> Classifier:
        return Classifier(packed.meta(list[str]), Tables(table["top"], table["heights"], table["bias"]))

    return objects.cache.get([key], parse)[0]
