"""The last search for duplicates, a page at a time, with what has changed since."""

from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.groups import DuplicateGroup
from scenedex.curate.selection import positions_by_id
from scenedex.ingest.sources.presence import is_gone
from scenedex.web.jobs import Job, Jobs
from scenedex.workspace import Workspace
from scenedex_storage.catalog.snapshot import Catalog


@dataclass(frozen=True)
class ReviewedGroup:
    """Its labels and decisions are today's. `gone` has the ids of members that have left, changed or lost their file.

    `different` has those that a person has declared different from the first.
    """

    group: DuplicateGroup
    gone: list[str]
    different: list[str]


@dataclass(frozen=True)
class Review:
    """`job` is null before the first search. `unseen` counts the images that have come or changed since."""

    job: Job | None = None
    unseen: int = 0
    total: int = 0
    reclaimable: int = 0
    groups: tuple[ReviewedGroup, ...] = ()


class Reviews:
    def __init__(self, workspace: Workspace, jobs: Jobs) -> None:
        self._workspace, self._jobs = workspace, jobs
        self._groups = lru_cache(1)(lambda job: msgspec.convert(jobs.get(job).result, list[DuplicateGroup]))

    def page(self, offset: int, limit: int) -> Review:
        ended = (job for job in self._jobs.all() if job.kind == "duplicates" and job.state == "done")
        if not (job := next((each for each in ended if each.is_whole), None)):
            return Review()
        groups, catalog = self._groups(job.id), self._workspace.log().catalog
        unseen = int((catalog.attribute("version", catalog.positions()) > job.version).sum())
        decisions = Decisions(catalog)
        shown = tuple(_today(catalog, decisions, group) for group in groups[offset : offset + limit])
        return Review(job, unseen, len(groups), sum(group.reclaimable for group in groups), shown)


def _today(catalog: Catalog, decisions: Decisions, group: DuplicateGroup) -> ReviewedGroup:
    positions = positions_by_id(catalog, [image.id for image in group.images])
    now = zip(group.images, catalog.labels_at(positions).tolist(), decisions.names(positions), strict=True)
    images = [replace(image, label=catalog.texts[label] or None, decision=decision) for image, label, decision in now]
    held = catalog.are_images(positions) & (catalog.attribute("size", positions) == [image.size for image in images])
    hashes, labels = (
        catalog.attribute("hash", positions).tolist(),
        sorted({each.label for each in images if each.label}),
    )
    return ReviewedGroup(
        replace(group, images=images, labels=labels, conflict=len(labels) > 1),
        gone=[image.id for image, is_held in zip(images, held, strict=True) if not is_held or is_gone(image.path)],
        different=[image.id for image, each in zip(images, hashes, strict=True) if decisions.apart(hashes[0], each)],
    )
