"""Serving tasks in this process, which spares a few queries the start of a pool."""

from scenedex.dispatch.loop import Task
from scenedex.progress import Watcher
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.objects import Objects
from scenedex_workers.tasks.running import serve


class Inline:
    def __init__(self, objects: Objects, watcher: Watcher) -> None:
        self.watcher = watcher
        self._objects = objects

    def submit(self, task: Task) -> None:
        self.watcher.check()
        try:
            reply = serve(task.request, self._objects)
        except ScenedexError as error:
            task.failed(error)
        else:
            task.done(reply)

    def drain(self) -> None:
        """Every task has ended by the time that `submit` returns."""
