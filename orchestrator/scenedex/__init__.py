"""Search images by example, classify them by scene and find duplicates."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenedex import features
    from scenedex.collection import Collection
    from scenedex.estimators import HIKClassifier, SceneDescriptor
    from scenedex.output.results import Results
    from scenedex.progress import Watcher
    from scenedex_storage.catalog.filter import Filter
    from scenedex_storage.errors import ScenedexError
    from scenedex_workers.vision.corner_settings import CornerSettings

__all__ = [
    "Collection",
    "CornerSettings",
    "Filter",
    "HIKClassifier",
    "Results",
    "SceneDescriptor",
    "ScenedexError",
    "Watcher",
    "features",
]

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "Collection": "scenedex.collection",
    "CornerSettings": "scenedex_workers.vision.corner_settings",
    "Filter": "scenedex_storage.catalog.filter",
    "HIKClassifier": "scenedex.estimators",
    "Results": "scenedex.output.results",
    "SceneDescriptor": "scenedex.estimators",
    "ScenedexError": "scenedex_storage.errors",
    "Watcher": "scenedex.progress",
}


def __getattr__(name: str) -> Any:
    if name == "features":
        return importlib.import_module("scenedex.features")
    if name not in _HOMES:
        raise AttributeError(f"module 'scenedex' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
