"""`ingest` and `fit`, from their arguments to their reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from scenedex.dispatch.loop import Dispatcher
from scenedex.ingest.backfill import adopting, complete
from scenedex.ingest.label_columns import Columns
from scenedex.ingest.placing import Placer
from scenedex.ingest.report import IngestReport
from scenedex.ingest.run import Ingest
from scenedex.ingest.sources.listing import Lister
from scenedex.model.corner_index import update_corner_index
from scenedex.model.fit import FitReport, report_of, update_model
from scenedex.workspace import Workspace
from scenedex_storage.catalog.log import Log
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.recipe import Recipe, RecipeChange

# Labels some of the listed images, by their positions, and names the rows of its file that match none.
Labeller = Callable[[Log, Array], list[str]]


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """`own_labels` is set for taking the labels that the sources themselves give."""

    recipe: RecipeChange
    lister: Lister
    own_labels: Columns | None
    labeller: Labeller | None
    prune: bool
    fit: bool
    workers: int | None


def ingest(workspace: Workspace, sources: Sequence[str], listed: Iterable[str], options: IngestOptions) -> IngestReport:
    with workspace.dispatcher(options.workers) as dispatcher:
        workspace.objects(create=True)
        log = workspace.log()
        with adopting(log, dispatcher, options.recipe) as recipe:
            return _ingest(workspace, log, dispatcher, recipe, chain(sources, listed), options)


def _ingest(
    workspace: Workspace,
    log: Log,
    dispatcher: Dispatcher,
    recipe: Recipe,
    sources: Iterable[str],
    options: IngestOptions,
) -> IngestReport:
    placer = Placer(log, workspace.watcher, labels=options.own_labels)
    with Ingest(log, dispatcher, recipe, placer=placer, project=options.fit) as run:
        run.walk(sources, options.lister)
    removed, images = run.finish_walk(prune=options.prune), log.catalog.positions()
    images = images[run.was_listed(log.catalog.attribute("id", images))]
    unmatched = options.labeller(log, images) if options.labeller else []
    labels = log.catalog.text_counts(log.catalog.labels_at(images))
    splits = log.catalog.text_counts(log.catalog.attribute("split", images))
    report = replace(run.report(), removed=removed, unmatched_labels=unmatched, labels=labels, splits=splits)
    if placer.has_unread_labels and not labels:
        workspace.watcher.tell("these sources have labels of their own; ingest with --labels folders to take them")
    if options.fit:
        _update(log, dispatcher)
    log.checkpoint()
    run.denials.check()
    return report


def fit(workspace: Workspace, change: RecipeChange, *, full: bool) -> FitReport:
    with workspace.dispatcher() as dispatcher:
        log = workspace.log()
        with adopting(log, dispatcher, change):
            _update(log, dispatcher, refit=full)
    return report_of(log.catalog)


def bring_up_to_date(workspace: Workspace) -> None:
    """Do what an edit has made necessary, which is usually to train again."""
    with workspace.dispatcher() as dispatcher:
        _update(workspace.log(), dispatcher)


def _update(log: Log, dispatcher: Dispatcher, *, refit: bool = False) -> None:
    complete(log, dispatcher)
    update_model(log, dispatcher, refit=refit)
    update_corner_index(log, dispatcher)
