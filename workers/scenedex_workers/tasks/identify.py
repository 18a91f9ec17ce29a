"""The task that fetches a pretrained model and checks it, before a collection adopts it."""

from scenedex_storage.format.objects import Objects
from scenedex_workers.extract.pretrained import Network
from scenedex_workers.tasks.messages import Identify


def identify(request: Identify, objects: Objects) -> Network:
    return network_named(request.name)


def network_named(name: str) -> Network:
    from scenedex_workers.extract.deep.checking import checked
    from scenedex_workers.extract.deep.weights import identified

    return checked(identified(name))
