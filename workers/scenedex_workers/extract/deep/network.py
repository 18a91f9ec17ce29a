"""Loading a pretrained model on the runtime that its collection records. Only that runtime is imported."""

import threading
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from scenedex_workers.extract.deep import needing_libraries
from scenedex_workers.extract.deep.embedder import Embedder
from scenedex_workers.extract.deep.weights import folder_of
from scenedex_workers.extract.pretrained import Network

if TYPE_CHECKING:
    from scenedex_workers.extract.deep.general import GeneralEmbedder

_loading = threading.Lock()


def load(network: Network) -> Embedder:
    """Each process loads a model once."""
    with _loading:
        return _loaded(replace(network, words=False))


def load_for_words(network: Network) -> GeneralEmbedder:
    assert network.words
    return cast("GeneralEmbedder", load(network))


@lru_cache(maxsize=2)
def _loaded(network: Network) -> Embedder:
    if network.int8:
        with needing_libraries():
            from scenedex_workers.extract.deep.dinov2 import Dinov2Embedder
        return Dinov2Embedder(folder_of(network))
    return general_embedder(network)


def general_embedder(network: Network) -> GeneralEmbedder:
    with needing_libraries(f"{network.name} in float32 needs"):
        from scenedex_workers.extract.deep.general import GeneralEmbedder
    return GeneralEmbedder(network)
