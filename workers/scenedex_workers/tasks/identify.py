"""The task that fetches a pretrained model and checks it, before a collection adopts it."""

from dataclasses import replace

from scenedex_storage.objects import Objects
from scenedex_workers.families import Network
from scenedex_workers.messages import Identify


def identify(request: Identify, objects: Objects) -> Network:
    from scenedex_workers.deep.network import load
    from scenedex_workers.deep.weights import identified

    network = identified(request.name)
    embedder = load(network)  # A model that does not load is refused before the collection adopts it.
    return replace(network, words=embedder.reads_words)
