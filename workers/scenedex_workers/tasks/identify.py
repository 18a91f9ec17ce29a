"""The task that fetches a pretrained model and checks it, before a collection adopts it."""

from scenedex_storage.objects import Objects
from scenedex_workers.families import Network
from scenedex_workers.messages import Identify


def identify(request: Identify, objects: Objects) -> Network:
    from scenedex_workers.deep.checking import checked
    from scenedex_workers.deep.weights import identified

    return checked(identified(request.name))
