"""The descriptor and the classifier as scikit-learn estimators."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.classifier import softmax
from scenedex_workers.learning.problem import Problem
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.training import train
from scenedex_workers.media.decoding import decode_named


class SceneDescriptor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns images into non-negative descriptors, weighted for `HIKClassifier`.

    An image is a path, a file's bytes, or a grey or RGB uint8 array. `features` is `paper` or `rich`.
    """

    def __init__(self, features: str = "rich") -> None:
        self.features = features

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        self.projection_ = Projection.fit_on(self.features, self._blocks(X))
        return self

    def transform(self, X: Iterable[Any]) -> Array:
        check_is_fitted(self)
        return self._weighted(self._blocks(X))

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Array:
        blocks = self._blocks(X)
        self.projection_ = Projection.fit_on(self.features, blocks)
        return self._weighted(blocks)

    def _weighted(self, blocks: Blocks) -> Array:
        return np.asarray(self.projection_.descriptors(blocks) * self.projection_.arrays["weights"])

    def _blocks(self, images: Iterable[Any]) -> Blocks:
        if self.features not in ("paper", "rich"):
            raise ValueError(f"features must be 'paper' or 'rich', not {self.features!r}")
        recipe = Recipe(self.features)
        extraction = Extraction(recipe, recipe.descriptor_families)
        for index, image in enumerate(images):
            if isinstance(image, str | os.PathLike):
                extraction.add(decode_named(Path(image).read_bytes(), os.fspath(image)).rgb)
            elif isinstance(image, bytes):
                extraction.add(decode_named(image, f"image {index}").rgb)
            elif np.asarray(image).dtype == np.uint8:
                extraction.add(np.asarray(Image.fromarray(np.asarray(image)).convert("RGB")))
            else:
                raise ValueError(f"image {index} is not a path, bytes or a uint8 array")
        return by_block(extraction.table())


class HIKClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One-vs-rest SVMs with the histogram intersection kernel, calibrated, and predicting from tables.

    The kernel is scaled to unit variance, and `C=None` chooses C by cross-validation. `solver` is
    `exact`, `linear` (in the number of samples) or `auto`. Features may be signed.
    """

    def __init__(self, C: float | None = None, solver: str = "auto") -> None:
        self.C = C
        self.solver = solver

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        if self.solver not in ("auto", "exact", "linear") or not (self.C is None or self.C > 0):
            raise ValueError("solver must be 'auto', 'exact' or 'linear', and C positive or None")
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("training needs at least two classes, and got 1 class")
        self.offset_ = X.min(axis=0)
        problem = Problem.of(self._shifted(X), labels, np.ones(X.shape[1]), np.zeros(X.shape[1], bool))
        trained = train(problem, cost=self.C, solver=self.solver)
        self.tables_, self.C_, self.cv_accuracy_ = trained.tables, trained.setting.cost, trained.accuracy
        return self

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        return softmax(self._scores(X))

    def predict(self, X: Any) -> Array:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.tables_.scores(self._shifted(validate_data(self, X, reset=False, dtype=[np.float64, np.float32])))

    def _shifted(self, X: Array) -> Array:
        return np.ascontiguousarray(X - self.offset_, np.float32)
