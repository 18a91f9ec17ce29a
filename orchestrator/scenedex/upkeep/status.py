"""What a collection holds, and what is working on it."""

import os
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scenedex.ingest.report import FailedFile
from scenedex.ingest.sources.presence import is_gone
from scenedex.model.fit import FitReport, report_of
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import Run
from scenedex_storage.errors import RefusedError, UnavailableError
from scenedex_workers import staleness
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.tasks.messages import QUEUES

if TYPE_CHECKING:
    from scenedex_workers.runtime.broker import Broker

_SILENT_AFTER = 60


@dataclass(frozen=True)
class RunStatus:
    """`state` is `finished`, `running`, or `stopped` when an unfinished run has been silent for a minute."""

    id: str
    started: float
    state: str
    files: int
    per_second: float


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    slots: dict[str, int]
    busy: int


@dataclass(frozen=True)
class ClusterStatus:
    queues: dict[str, int]
    workers: list[WorkerStatus]
    error: str | None = None


@dataclass(frozen=True)
class Status:
    """`stale` says that labels, features or half of the images have changed since the last fit.

    `words` says that text search works. `waiting` counts the images whose files a repair still needs.
    `version` grows with every change to the collection.
    """

    images: int
    labels: dict[str, int]
    splits: dict[str, int]
    failed: int
    features: str
    network: str | None
    words: bool
    stored_bytes: int
    model: FitReport | None
    stale: bool
    waiting: int
    runs: list[RunStatus]
    cluster: ClusterStatus | None
    failures: list[FailedFile]
    version: int


def status(workspace: Workspace, failures: int | None) -> Status:
    """`failures` is how many failed files to name, or None for all. Those that have been deleted are left out."""
    cluster = _cluster_status(workspace.broker) if workspace.broker else None
    catalog = workspace.log().catalog
    failed = catalog.failed()
    named = [
        FailedFile(path, catalog.texts[cause])
        for path, cause in zip(
            catalog.paths(failed[:failures]), catalog.attribute("cause", failed[:failures]).tolist(), strict=True
        )
    ]
    # One that never existed still counts, and so do those on a disk that this machine lacks.
    stamps = catalog.attribute("stamp", failed[:failures]).tolist()
    remaining = [
        each
        for each, stamp in zip(named, stamps, strict=True)
        if not (stamp and is_gone(each.path) and not is_gone(os.path.dirname(each.path)))
    ]
    recipe, model = Recipe.of(catalog.recipe), catalog.model
    serving = Recipe.of(model.recipe).network if model else None
    return Status(
        images=catalog.count(),
        labels=catalog.label_counts(),
        splits=catalog.text_counts(catalog.attribute("split") * catalog.are_images(slice(None))),
        failed=len(failed) - len(named) + len(remaining),
        features=recipe.features,
        network=recipe.network.name if recipe.network else None,
        words=bool(serving and serving.words),
        stored_bytes=sum(ref.size for ref in catalog.objects.values()),
        model=report_of(catalog) if model else None,
        stale=staleness.needs_fitting(catalog) or staleness.needs_training(catalog),
        waiting=len(catalog.waiting()),
        runs=[_run_status(run) for run in reversed(catalog.runs.values())],
        cluster=cluster,
        failures=remaining,
        version=catalog.sequence,
    )


def _cluster_status(broker: Broker) -> ClusterStatus:
    try:
        workers = [WorkerStatus(beat.name, beat.slots, len(beat.tickets)) for beat in broker.workers()]
        return ClusterStatus(broker.depths(QUEUES), workers)
    except (UnavailableError, RefusedError) as error:
        return ClusterStatus({}, [], str(error))


def _run_status(run: Run) -> RunStatus:
    is_running = not run.stopped and time.time() - run.updated < _SILENT_AFTER
    state = "finished" if run.finished else "running" if is_running else "stopped"
    return RunStatus(run.id, run.started, state, run.done, run.done / max(run.updated - run.started, 1e-3))
