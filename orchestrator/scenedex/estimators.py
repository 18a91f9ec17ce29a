"""The descriptor and the classifier as scikit-learn estimators."""

import os
from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from scenedex.ingest.sources.found import Unreadable
from scenedex.query.subjects import as_list, subjects
from scenedex_storage.errors import UnreadableImageError, UsageError
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.pretrained import DEFAULT_MODEL
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.classifier import softmax
from scenedex_workers.learning.problem import Problem
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.training import train


class _InputError(UsageError, ValueError):
    """scikit-learn expects a ValueError."""


class SceneDescriptor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns images into non-negative descriptors, weighted for `HIKClassifier`.

    An image is a path, a file's bytes, an open file, a Pillow image, or a grey or RGB array. They come as a sequence,
    or as a table of one column. `features` is `paper`, `rich` or `deep`, and `model` the pretrained one for `deep`.
    """

    def __init__(self, features: str = "rich", model: str | None = None) -> None:
        self.features = features
        self.model = model

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        self._fit(X)
        return self

    def transform(self, X: Iterable[Any]) -> Array:
        check_is_fitted(self)
        return self._weighted(self._blocks(X))

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Array:
        return self._weighted(self._fit(X))

    @property
    def _n_features_out(self) -> int:
        return self.projection_.dimensions

    def _fit(self, images: Iterable[Any]) -> Blocks:
        if self.features not in ("paper", "rich", "deep") or (self.model and self.features != "deep"):
            raise _InputError(f"features must be 'paper', 'rich' or, with any model, 'deep'; not {self.features!r}")
        network = None
        if self.features == "deep":
            from scenedex_workers.tasks.identify import network_named

            network = network_named(os.fspath(self.model or DEFAULT_MODEL))
        self.recipe_ = Recipe(self.features, network=network)
        blocks = self._blocks(images)
        self.projection_ = Projection.fit_on(self.features, blocks)
        return blocks

    def _weighted(self, blocks: Blocks) -> Array:
        return np.asarray(self.projection_.descriptors(blocks) * self.projection_.arrays["weights"])

    def _blocks(self, images: Iterable[Any]) -> Blocks:
        extraction = Extraction(self.recipe_, self.recipe_.descriptor_families)
        is_batch = isinstance(images, np.ndarray) and images.ndim == 3  # Of grey pictures.
        try:
            given = as_list(list(images) if is_batch else images)
            for image in given:
                first, *others = islice(subjects([image]), 2)
                if isinstance(first, Unreadable):
                    raise UnreadableImageError(f"{first.path}: {first.cause}")
                if others or first.data is None:
                    raise UsageError(f"{image!r} is not one image file")
                extraction.add_file(first.data, first.name)
        except UsageError as error:
            raise _InputError(str(error)) from None
        if not given:
            raise _InputError("there is no image")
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
