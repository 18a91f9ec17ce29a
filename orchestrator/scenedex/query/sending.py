"""Sending queries: in this process, to a local pool when there are many, or to the query queue."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

from scenedex.dispatch.inline import Inline
from scenedex.dispatch.loop import CrashError, Dispatcher, Task, Timeouts
from scenedex.ingest.sources.found import Unreadable
from scenedex.query.subjects import Image, subjects
from scenedex.workspace import Workspace
from scenedex_storage.errors import ScenedexError, UnreadableImageError, WrongStoreError
from scenedex_storage.format.objects import Address
from scenedex_workers.search.results import Subject
from scenedex_workers.tasks.messages import Query

TIMEOUTS = Timeouts(busy=60, no_worker=5)
_FEW = 600
_FEW_BYTES = 256 * 2**20


def send[Reply](
    workspace: Workspace,
    images: list[Image],
    request: Callable[[Address, Subject], Query[Reply]],
    unreadable: Callable[[str, str], Reply],
) -> list[Reply]:
    """A reply for each image, in order. An unreadable one gets `unreadable(name, message)`, unless all are."""
    objects = workspace.objects()
    address = objects.address
    try:
        return _send(workspace, images, partial(request, address), unreadable)
    except WrongStoreError:
        if objects.identify() == address.id:
            raise
    return _send(workspace, images, partial(request, objects.address), unreadable)  # The store was made anew.


def _send[Reply](
    workspace: Workspace,
    images: list[Image],
    request: Callable[[Subject], Query[Reply]],
    unreadable: Callable[[str, str], Reply],
) -> list[Reply]:
    asked = subjects(images)
    if workspace.isolates_uploads and not workspace.broker and any(map(_is_upload, images)):
        from scenedex.dispatch.local import LocalExecutor

        with closing(LocalExecutor(min(len(images), os.process_cpu_count() or 1), lasting=True)) as local:
            return _gather(Dispatcher(local, workspace.watcher), asked, request, unreadable)
    if not workspace.broker:
        few, asked = _are_few(asked)
        if few:
            return _gather(Inline(workspace.objects(), workspace.watcher), asked, request, unreadable)
    with closing(workspace.executor()) as executor:
        dispatcher = Dispatcher(executor, workspace.watcher, TIMEOUTS if workspace.broker else None)
        return _gather(dispatcher, asked, request, unreadable)


def _is_upload(image: Image) -> bool:
    return isinstance(image, Subject) and image.data is not None


def _are_few(asked: Iterator[Subject | Unreadable]) -> tuple[bool, Iterator[Subject | Unreadable]]:
    """Whether answering here is quicker than starting a pool, and the same subjects again."""
    ahead, size = [], 0
    for subject in asked:
        ahead.append(subject)
        size += len(subject.data or b"") if isinstance(subject, Subject) else 0
        if len(ahead) > _FEW or (size > _FEW_BYTES and len(ahead) > 1):
            return False, chain(ahead, asked)
    return True, iter(ahead)


def _gather[Reply](
    dispatcher: Dispatcher | Inline,
    asked: Iterable[Subject | Unreadable],
    request: Callable[[Subject], Query[Reply]],
    unreadable: Callable[[str, str], Reply],
) -> list[Reply]:
    replies: dict[int, Reply] = {}
    errors: list[ScenedexError] = []

    def keep(index: int, reply: Reply) -> None:
        replies[index] = reply
        dispatcher.watcher.progress("Querying", len(replies), None)

    def fail(index: int, name: str, error: ScenedexError) -> None:
        if isinstance(error, CrashError):
            error = UnreadableImageError(f"{name}: it crashed or hung the process that worked on it")
        if not isinstance(error, UnreadableImageError):
            raise error
        errors.append(error)
        keep(index, unreadable(name, str(error)))

    for index, subject in enumerate(asked):
        if isinstance(subject, Unreadable):
            fail(index, subject.path, UnreadableImageError(f"{subject.path}: {subject.cause}"))
        else:
            dispatcher.submit(Task(request(subject), partial(keep, index), partial(fail, index, subject.name)))
    dispatcher.drain()
    if errors and len(errors) == len(replies):
        raise errors[0]
    return [replies[index] for index in range(len(replies))]
