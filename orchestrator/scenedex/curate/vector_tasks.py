"""Running one task over the search vectors of many contents, with its input and its result in the store."""

from collections.abc import Callable

from scenedex.dispatch.scratch import scratch
from scenedex.workspace import Workspace
from scenedex_storage.catalog.log import Log
from scenedex_storage.format.columns import Array, Table
from scenedex_storage.format.objects import Address, Ref
from scenedex_workers.tasks.messages import OverVectors


def over_vectors(
    workspace: Workspace,
    log: Log,
    hashes: Array,
    stage: str,
    task: Callable[[Address, list[str], str], OverVectors[Ref]],
) -> Table:
    """The task's columns, with a row for each of the rising `hashes`."""
    objects = log.objects
    with workspace.dispatcher() as dispatcher, scratch(objects, objects.write("tmp", {"hash": hashes})) as contents:
        [ref] = dispatcher.gather(stage, [task(objects.address, list(log.catalog.segments), contents)])
        with scratch(objects, ref) as result:
            return objects.open(result).table()
