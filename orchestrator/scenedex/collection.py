"""The public API. The command line and the HTTP server are thin layers over it.

Each method checks its arguments, and calls one function.
"""

import builtins
import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from scenedex.arguments import checking_types
from scenedex.curate import export, history
from scenedex.curate import labels as labelling
from scenedex.curate.audit import review
from scenedex.curate.audit.records import AuditReport, Finding
from scenedex.curate.duplicates import decisions
from scenedex.curate.history import EditInfo
from scenedex.curate.label_files import LabelFile, Labels
from scenedex.ingest import commands as ingesting
from scenedex.ingest.label_columns import Columns
from scenedex.ingest.report import IngestReport
from scenedex.ingest.sources.archives import Reading
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, Location, existing
from scenedex.model import predict
from scenedex.model.fit import FitReport
from scenedex.model.predict import Prediction
from scenedex.model.suspects import Suspect, suspects
from scenedex.output.results import Results
from scenedex.progress import Watcher
from scenedex.query import listing, search
from scenedex.query.filters import resolve, tell_of_unaudited
from scenedex.query.listing import ImageInfo, Page
from scenedex.query.subjects import Image, Images, as_list
from scenedex.upkeep import commands as upkeep
from scenedex.upkeep import compact, status
from scenedex.upkeep.compact import GRACE, CompactReport
from scenedex.upkeep.status import Status
from scenedex.upkeep.verify import VerifyReport
from scenedex.workspace import Workspace, at_least
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.errors import UsageError
from scenedex_workers.extract.recipe import RecipeChange
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Classification, CornerMatch, SearchResult
from scenedex_workers.vision.corner_settings import CornerMethod

if TYPE_CHECKING:
    from scenedex.curate.clusters import Cluster
    from scenedex.curate.duplicates.groups import DuplicateGroup
    from scenedex.curate.duplicates.moving import MoveReport
    from scenedex.curate.splitting import SplitReport
    from scenedex.model.evaluate import ClassifyEvaluation, SearchEvaluation

_Locations = Location | Iterable[Location]
List = builtins.list  # Within the class, `list` is a method.


@checking_types
class Collection:
    """The images in one store. Threads may share one. Every mistake of use or input raises a `ScenedexError`.

    Parameters
    ----------
    store
        A folder, or `s3://bucket/prefix`. Nothing is read or written yet.
    broker
        A `redis://` address. With it Celery workers do the work, and without it local processes do.
    workers
        How many local processes; by default one for each core.
    watcher
        Hears of progress and warnings, and can cancel a run.

    Examples
    --------
    >>> photos = Collection("scenedex-store")
    >>> photos.ingest("photos", labels="folders")
    >>> photos.search("photo.jpg", k=5)[0].results[0].path
    """

    def __init__(
        self,
        store: Location,
        broker: str | None = None,
        *,
        workers: int | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self._workspace = Workspace(store, broker, workers, watcher or Watcher())

    def watched_by(self, watcher: Watcher) -> Self:
        """The same collection with another watcher. The two share one catalog and their connections."""
        collection = copy.copy(self)
        collection._workspace = self._workspace.watched_by(watcher)
        return collection

    def create(self) -> None:
        """Make an empty collection, and its bucket, unless there is one."""
        self._workspace.objects(create=True)

    def ingest(
        self,
        sources: _Locations,
        *,
        listed: _Locations = (),
        labels: Labels | None = None,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
        features: str | None = None,
        model: Location | None = None,
        corners: CornerMethod | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        zip_encoding: str | None = None,
        prune: bool = False,
        fit: bool = True,
        workers: int | None = None,
        within: _Locations | None = None,
    ) -> IngestReport:
        """Add what is new or changed, and bring the model up to date.

        Parameters
        ----------
        sources
            Folders, files, archives and S3 prefixes. Each must exist.
        listed
            More sources, of which a missing one only counts as failed.
        labels
            `"folders"` for the data set's own labels: its class folders, metadata files, sidecars or Parquet column.
            Or a file or a mapping, as for `label_from`.
        path_column, label_column
            Headings, where several columns could be meant.
        features, model, corners
            As for `fit`.
        include, exclude
            Shell patterns for the path below a source, or any tail of it.
        zip_encoding
            For names in zip files that are not UTF-8, such as `"cp932"`.
        prune
            Remove the images that a source no longer has, and the old paths of those that moved into it.
        fit
            With False, the model is left for a later `fit`.
        workers
            Local processes for this run.
        within
            Folders out of which no link is followed.

        Returns
        -------
        IngestReport
            How many files were added, updated, unchanged, skipped, failed and removed, and the labels and splits.

        Examples
        --------
        >>> photos.ingest(["photos", "more.zip"], labels="folders", exclude="drafts").added
        """
        recipe = RecipeChange(features=features, model=os.fspath(model) if model else None, corners=corners)
        spelled, columns = [*_each(sources)], Columns.of(path_column, label_column)
        paths, are_own = list(map(existing, spelled)), isinstance(labels, str) and labels == "folders"
        if labels is None and columns != Columns():
            raise UsageError("a column can be chosen only together with labels")
        file = None if labels is None or are_own else LabelFile(labels, columns)
        tell = self._workspace.watcher.tell
        options = ingesting.IngestOptions(
            recipe=recipe,
            lister=Lister(
                Selection([*_each(include)], [*_each(exclude)]),
                Reading(labels=are_own, label_column=columns.label, zip_encoding=zip_encoding, tell=tell),
                roots=None if within is None else tuple(_each(within)),
                on_set_aside=tell,
            ),
            own_labels=columns if are_own else None,
            labeller=labelling.source_labeller(file, paths, self._workspace.watcher) if file else None,
            prune=prune,
            fit=fit,
            workers=workers,
        )
        return ingesting.ingest(self._workspace, spelled, _each(listed), options)

    def fit(
        self,
        *,
        features: str | None = None,
        model: Location | None = None,
        corners: CornerMethod | None = None,
        full: bool = True,
    ) -> FitReport:
        """Fit PCA, the index and the classifier from stored blocks.

        Parameters
        ----------
        features
            `"paper"`, `"rich"` or `"deep"`. The collection remembers it, and missing blocks are computed.
        model
            The pretrained model for deep features: a hub name or a folder.
        corners
            How corners are found: `"quick"`, or the second paper's way with some `CornerSettings`.
        full
            With False, only what is out of date is fitted.

        Returns
        -------
        FitReport
            What the model was fitted on, and with labels its cross-validated accuracy.
        """
        return ingesting.fit(
            self._workspace,
            RecipeChange(features=features, model=os.fspath(model) if model else None, corners=corners),
            full=full,
        )

    def search(
        self,
        images: Images = (),
        k: int = 10,
        *,
        ids: Sequence[str] = (),
        text: str | None = None,
        method: str = "descriptor",
        label: str | None = None,
        liked: Sequence[str] = (),
        disliked: Sequence[str] = (),
        filter: Filter | None = None,
    ) -> Results[SearchResult]:
        """Find the images most like each query.

        Parameters
        ----------
        images
            A path, a folder, a file's bytes, an open file, a Pillow image, an RGB or grey array, or a list of them.
        k
            Matches for each query, up to 10,000.
        ids
            Images of the collection, as more queries.
        text
            Words, as one more query. They need an image-text model.
        method
            `"descriptor"`, `"corners"` or `"corner-pairs"`; or `"copies"`, for verified copies and sources only.
        label
            Short for `filter=Filter(label=label)`.
        liked, disliked
            Ids or paths of the collection's images, to find more and less like.
        filter
            Only images that pass. Their order and scores are as without it.

        Returns
        -------
        list of SearchResult
            One for each query, with its matches best first. An unreadable query has an `error`, unless all are.

        Examples
        --------
        >>> [found] = photos.search("photo.jpg", k=5, filter=Filter(after="2026-01-01"))
        """
        filter = resolve(self._workspace, filter, label=label)
        liked, disliked = (search.ids_of(self._workspace, [*_each(each)]) for each in (liked, disliked))
        options = SearchOptions(k=k, method=method, liked=liked, disliked=disliked, filter=filter)
        return Results(search.search(self._workspace, images, [*_each(ids)], text, options), SearchResult, self)

    def classify(self, images: Images = (), *, ids: Sequence[str] = (), top: int = 1) -> Results[Classification]:
        """Say which label each image most likely has.

        Parameters
        ----------
        images, ids
            As for `search`.
        top
            How many guesses to give for each.

        Returns
        -------
        list of Classification
            One for each image, with a label and its probability, and `unknown` if it is of no trained class.

        Examples
        --------
        >>> photos.classify("photo.jpg")[0].label
        """
        at_least(1, top=top)
        return Results(search.classify(self._workspace, images, [*_each(ids)], top), Classification, self)

    def match_corners(self, query: Image, image: str) -> CornerMatch:
        """Say which corners of a query, and of the image with the id `image`, have a partner in the other."""
        return search.match_corners(self._workspace, query, image)

    def list(self, filter: Filter | None = None, *, sort: str = "path", limit: int | None = None) -> Results[ImageInfo]:
        """The images that pass a filter.

        Parameters
        ----------
        filter
            By default, all images.
        sort
            `path`, `label`, `date`, `pixels`, or a stored attribute such as `size` or `taken`.
            With `-` before it, the order falls. Images without a value come last.
        limit
            At most this many.

        Returns
        -------
        list of ImageInfo

        Examples
        --------
        >>> photos.list(Filter(unlabelled=True), sort="-date", limit=20)
        """
        return Results(self.browse(filter=filter, sort=sort, limit=limit).images, ImageInfo, self)

    def browse(
        self,
        *,
        label: str | None = None,
        containing: str = "",
        offset: int = 0,
        limit: int | None = 100,
        filter: Filter | None = None,
        sort: str | None = None,
    ) -> Page:
        """One page of `list`, and how many images there are in all.

        Parameters
        ----------
        label, containing
            Short for those conditions of a `Filter`.
        offset, limit
            How many images to skip, and to give.
        filter, sort
            As for `list`. Without `sort`, images come in the order in which they were added.
        """
        at_least(0, offset=offset, limit=limit)
        filter = resolve(self._workspace, filter, label=label, containing=containing or None)
        page = listing.page(self._workspace.log().catalog, filter, sort, offset, limit)
        return Page(page.total, Results(page.images, ImageInfo, self))

    def image(self, image: str) -> ImageInfo:
        """The image with this id."""
        return listing.info(self._workspace.log().catalog, image)

    def thumbnail(self, image: str) -> bytes:
        """A JPEG of the image with this id, 256 pixels on its long side."""
        return self._workspace.read(lambda log: listing.thumbnail(log, image))

    def label(
        self, images: _Locations | None, label: str | None, *, filter: Filter | None = None, fit: bool = True
    ) -> int:
        """Set or clear labels. They belong to the pictures, outlast any later ingest, and can be undone.

        Parameters
        ----------
        images
            Ids, paths or folders. With None, the filter alone chooses.
        label
            The label, or None for no label. Giving an image the label that it has takes it off `suspects`.
        filter
            Only the images that pass. A file that is identical to one of them shares its label all the same.
        fit
            With False, the classifier is left for a later `fit`.

        Returns
        -------
        int
            How many images changed.

        Examples
        --------
        >>> photos.label("photos/2026/alps", "mountain", filter=Filter(unlabelled=True))
        """
        return labelling.label(
            self._workspace, _named(images, filter), resolve(self._workspace, filter), label, fit=fit
        )

    def label_from(
        self,
        file: Labels,
        *,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
        filter: Filter | None = None,
        fit: bool = True,
    ) -> int:
        """As `label`, with a label for each image. The watcher hears of the rows that match no image.

        Parameters
        ----------
        file
            A CSV, TSV or JSON Lines file, a list that is split by spaces, or a mapping from paths or ids to labels.
        path_column, label_column
            Headings or numbers, where several columns could be meant.

        Examples
        --------
        >>> photos.label_from({"alps/1.jpg": "mountain", "coast/2.jpg": "beach"})
        """
        labels = LabelFile(file, Columns.of(path_column, label_column))
        return labelling.label_from(self._workspace, labels, resolve(self._workspace, filter), fit=fit)

    def rename_label(self, old: str, new: str, *, filter: Filter | None = None, fit: bool = True) -> int:
        """Rename a label, or merge it into another, and count the images that change.

        The new name outlasts ingests that bring the old one again. `filter` and `fit` are as for `label`.
        """
        return labelling.rename(self._workspace, old, new, resolve(self._workspace, filter), fit=fit)

    def remove(self, images: _Locations | None = None, *, filter: Filter | None = None) -> int:
        """Take images out of the collection, and count them. Their files stay, and it can be undone until `compact`.

        `images` and `filter` are as for `label`.
        """
        return labelling.remove(self._workspace, _named(images, filter), resolve(self._workspace, filter))

    def history(self, *, limit: int | None = 50) -> List[EditInfo]:
        """The edits that have not been undone, newest first: `limit` of them, or all for None."""
        at_least(0, limit=limit)
        return history.history(self._workspace.log(), limit)

    def undo(self, edit: int | None = None, *, fit: bool = False, within: _Locations | None = None) -> EditInfo:
        """Take back the newest edit, whoever made it.

        Parameters
        ----------
        edit
            Its id. If another edit is the newest, nothing is undone.
        fit
            With True, the classifier is trained again.
        within
            Canonical paths of folders. A move of duplicates is undone only if it stayed inside them.

        Returns
        -------
        EditInfo
            The edit that was undone. A removal that `compact` has made final raises an error instead,
            and leaves the history. A move raises one if some files cannot be moved back, after the others have been.
        """
        return history.undo(self._workspace, edit, fit=fit, within=None if within is None else [*_each(within)])

    def predict(self, *, limit: int | None = None, filter: Filter | None = None) -> Results[Prediction]:
        """Predictions for the unlabelled images that pass `filter`, least certain first.

        With `limit`, only that many are classified, which is quicker. For the least certain of all, take a slice.
        """
        at_least(0, limit=limit)
        return Results(predict.predict(self._workspace, resolve(self._workspace, filter), limit), Prediction, self)

    def suspects(self, *, limit: int = 50, filter: Filter | None = None) -> Results[Suspect]:
        """The `limit` labels most likely to be wrong, among the images that pass `filter`."""
        at_least(0, limit=limit)
        resolved = resolve(self._workspace, filter)
        return Results(self._workspace.read(lambda log: suspects(log, resolved, limit)), Suspect, self)

    def suggest(self, names: Sequence[str], *, each: int = 10, apply: bool = False) -> Results[Prediction]:
        """Suggest first labels from class names alone, by an image-text model.

        Parameters
        ----------
        names
            The classes.
        each
            Unlabelled images to find for each.
        apply
            Store them as a model's labels, which yield to any that a person or a source gives, and train.

        Returns
        -------
        list of Prediction
            Their `confidence` is the search score of the name, over 0.5. A class that nothing fits has none.
        """
        return Results(labelling.suggest(self._workspace, [*_each(names)], each, apply=apply), Prediction, self)

    def clusters(self, k: int | None = None, *, filter: Filter | None = None) -> Results[Cluster]:
        """Divide images into groups that look alike. Each image's cluster is stored, for `Filter(cluster=...)`.

        Parameters
        ----------
        k
            How many clusters. By default, as many as suit the images.
        filter
            Only the images that pass.

        Returns
        -------
        list of Cluster
            The largest first, each with its most typical images first.

        Examples
        --------
        >>> largest = photos.clusters()[0]
        >>> photos.label(None, "beach", filter=Filter(cluster=largest.cluster))
        """
        from scenedex.curate.clusters import Cluster, clusters

        at_least(1, k=k)
        return Results(clusters(self._workspace, resolve(self._workspace, filter), k), Cluster, self)

    def sample(self, count: int, *, filter: Filter | None = None) -> Results[ImageInfo]:
        """The `count` unlabelled images that are most worth labelling next, among those that pass `filter`.

        Examples
        --------
        >>> [image.path for image in photos.sample(30)]
        """
        from scenedex.curate.sampling import sample

        at_least(1, count=count)
        return Results(sample(self._workspace, resolve(self._workspace, filter), count), ImageInfo, self)

    def duplicates(
        self, *, against: Images | None = None, similar: bool = False, filter: Filter | None = None
    ) -> Results[DuplicateGroup]:
        """Find identical files, copies of one picture, and edits of it.

        Parameters
        ----------
        against
            Outside images. With them, each group is the collection's copies of one of them.
        similar
            With True, other shots of the same moment are grouped too.
        filter
            Only the images that pass are compared.

        Returns
        -------
        list of DuplicateGroup
            The first image of each is the one to keep.
        """
        from scenedex.curate.duplicates.find import duplicates
        from scenedex.curate.duplicates.groups import DuplicateGroup

        outside = None if against is None else as_list(against)
        groups = duplicates(self._workspace, resolve(self._workspace, filter), outside, similar=similar)
        return Results(groups, DuplicateGroup, self)

    def move_duplicates(self, folder: Location, *, similar: bool = False, filter: Filter | None = None) -> MoveReport:
        """Move the identical files, the copies and the dropped images of each group to a folder. `undo` reverts it.

        Each is checked against its keeper just before, passes its label on, and leaves the collection.

        Parameters
        ----------
        folder
            A local folder that holds no image of the collection. Each file keeps its whole path below it.
        similar, filter
            As for `duplicates`.

        Returns
        -------
        MoveReport
            The counts, and the groups with what became of each member.

        Examples
        --------
        >>> photos.move_duplicates("duplicates", filter=Filter(under="photos/2026")).moved
        """
        from scenedex.curate.duplicates.moving import move_duplicates

        return move_duplicates(self._workspace, folder, resolve(self._workspace, filter), similar=similar)

    def decide(
        self, *, keep: _Locations = (), drop: _Locations = (), different: _Locations = (), forget: _Locations = ()
    ) -> int:
        """Store decisions about duplicates, as one edit that can be undone. They outlast ingests, and touch no file.

        Parameters
        ----------
        keep
            Ids, paths or folders of images that are the keepers of their groups, and are never moved.
        drop
            Images that `move_duplicates` moves, whatever their kind.
        different
            Two or more images, of which no two are ever grouped again.
        forget
            Images that lose all their earlier decisions.

        Returns
        -------
        int
            How many images changed.

        Examples
        --------
        >>> photos.decide(keep="photos/alps.jpg", drop="photos/alps-cropped.jpg")
        """
        return decisions.decide(
            self._workspace,
            keep=[*_each(keep)],
            drop=[*_each(drop)],
            different=[*_each(different)],
            forget=[*_each(forget)],
        )

    def audit(self, *, report: Location | None = None) -> AuditReport:
        """Find flawed pictures, outliers, doubtful labels, duplicates and leaks, and store the findings.

        They replace those of the last audit. `findings` lists them, and `Filter(issue=...)` chooses their images.

        Parameters
        ----------
        report
            Where to write a self-contained HTML page.

        Returns
        -------
        AuditReport
            How many images have each issue, the class balance, and the distributions of the measures.

        Examples
        --------
        >>> photos.audit(report="audit.html").issues["blurry"]
        >>> photos.remove(filter=Filter(issue="duplicate"))
        """
        from scenedex.curate.audit.run import audit

        result = audit(self._workspace)
        if report is not None:
            from scenedex.output.reports import audit_page

            audit_page(report, self, result)
        return result

    def findings(
        self, filter: Filter | None = None, *, dismissed: bool = False, offset: int = 0, limit: int | None = None
    ) -> Results[Finding]:
        """What the last audit found, as far as it still holds: issue by issue, the worst first.

        Parameters
        ----------
        filter
            Only the findings of images that pass. With an `issue`, only those of that issue.
        dismissed
            With True, the dismissed findings instead.
        offset, limit
            How many findings to skip, and to give.

        Returns
        -------
        list of Finding
            Each with a score and a reason.

        Examples
        --------
        >>> [(each.path, each.reason) for each in photos.findings(Filter(issue="dark"), limit=10)]
        """
        at_least(0, offset=offset, limit=limit)
        tell_of_unaudited(self._workspace)
        filter = resolve(self._workspace, filter)
        catalog = self._workspace.log().catalog
        return Results(review.findings(catalog, filter, dismissed=dismissed, offset=offset, limit=limit), Finding, self)

    def dismiss(self, images: _Locations | None = None, *, filter: Filter | None = None, restore: bool = False) -> int:
        """Dismiss findings for good, as one edit that can be undone. That belongs to the picture, wherever it is.

        Parameters
        ----------
        images
            Ids, paths or folders. With None, the filter alone chooses.
        filter
            Only the images that pass. With an `issue`, only that issue is dismissed; without, all that they have now.
        restore
            With True, dismissed findings are brought back instead.

        Returns
        -------
        int
            How many images changed.

        Examples
        --------
        >>> photos.dismiss("photos/night", filter=Filter(issue="dark"))
        """
        named, filter = _named(images, filter), resolve(self._workspace, filter)
        return review.dismiss(self._workspace.log(), named, filter, restore=restore)

    def split(
        self,
        *,
        train: float | None = None,
        val: float | None = None,
        test: float | None = None,
        seed: int = 0,
        filter: Filter | None = None,
    ) -> SplitReport:
        """Divide each label's images into train, val and test, as one edit that can be undone.

        Duplicates and similar shots stay on one side. The splits belong to the pictures, and outlast ingests.

        Parameters
        ----------
        train, val, test
            Shares; by default 0.8, 0.1 and 0.1. What is left goes to `train`, or else to those that are not given.
        seed
            The same pictures, labels and seed give the same splits.
        filter
            Only the images that pass are divided. One that is like an image outside it joins that image's split.

        Returns
        -------
        SplitReport
            The counts, in all and for each label.

        Examples
        --------
        >>> photos.split(test=0.2).test
        """
        from scenedex.curate.splitting import shares_of, split

        at_least(0, seed=seed)
        return split(self._workspace, resolve(self._workspace, filter), shares_of(train, val, test), seed)

    def evaluate_classify(
        self,
        *,
        features: str | None = None,
        train_per_class: int | None = None,
        test_per_class: int | None = None,
        repeats: int = 5,
        seed: int = 0,
        split: str | None = None,
    ) -> ClassifyEvaluation:
        """Train and test on random splits of the labelled images. The published model is neither used nor changed.

        Parameters
        ----------
        features
            A feature set that the collection stores, `"paper"`, or one of its ablations: `"gist"`, `"literal"`,
            `"unfolded"` and `"no-llbp"`.
            For those four, images that have no GIST are read once more, and it is stored.
        train_per_class, test_per_class
            By default 100, or half of a small class, and the rest.
        repeats, seed
            How many splits, and which.
        split
            `"test"` or `"val"`: train once on the stored `train` split instead, and test on this one.
        """
        from scenedex.ingest.backfill import add_paper_blocks
        from scenedex.model.evaluate import FROM_PAPER_BLOCKS, evaluate_classify

        at_least(1, train_per_class=train_per_class, test_per_class=test_per_class, repeats=repeats)
        at_least(0, seed=seed)
        if split not in (None, "val", "test") or (split and (train_per_class or test_per_class)):
            raise UsageError("the stored split to test on is test or val, and it takes no counts for each class")
        if features in FROM_PAPER_BLOCKS:
            with self._workspace.dispatcher() as dispatcher:
                add_paper_blocks(self._workspace.log(), dispatcher)
        watcher = self._workspace.watcher
        return self._workspace.read(
            lambda log: evaluate_classify(log, watcher, features, train_per_class, test_per_class, repeats, seed, split)
        )

    def evaluate_search(self, *, method: str = "descriptor", k: int = 20) -> SearchEvaluation:
        """Search for each labelled image with `method`, and score its best `k` matches by their labels."""
        from scenedex.model.evaluate import evaluate_search

        return evaluate_search(self._workspace, SearchOptions(k=k, method=method))

    def export(
        self,
        what: str,
        file: Location,
        *,
        matches: int = 20,
        against: Images | None = None,
        similar: bool = False,
        predicted: bool = False,
        link: bool = False,
        filter: Filter | None = None,
    ) -> int:
        """Write the collection out for other programs, and count the rows or the images.

        Parameters
        ----------
        what, file
            `"catalog"`, `"predictions"`, `"suspects"`, `"duplicates"` or `"findings"` to a `.csv` or `.parquet`;
            `"vectors"` to a `.npy`; `"corners"` to a `.sqlite`; or `"folders"` to a new folder, as SPLIT/LABEL/FILE.
        matches
            For corners: rows of `match_image` for each image.
        against, similar
            For duplicates: as for `duplicates`.
        predicted, link
            For folders: sort the unlabelled images in by their predictions, and write links in place of copies.
        filter
            Only the images that pass.

        Examples
        --------
        >>> photos.export("catalog", "beaches.csv", filter=Filter(label="beach"))
        """
        outside = None if against is None else as_list(against)
        options = export.ExportOptions(
            matches=matches, against=outside, similar=similar, predicted=predicted, link=link
        )
        return export.export(self._workspace, what, file, resolve(self._workspace, filter), options)

    def status(self, *, failed: bool | int = False) -> Status:
        """Counts, the model, runs, queues and workers. `failed` names the failed files: all, or that many."""
        return status.status(self._workspace, None if failed is True else int(failed))

    def verify(self, *, repair: bool = False) -> VerifyReport:
        """Check every object that the collection needs.

        With `repair`, damaged ones are computed again. An image whose file is needed and away waits, and loses nothing.
        """
        return upkeep.verify(self._workspace, repair=repair)

    def compact(self, *, grace: float = GRACE) -> CompactReport:
        """Merge shards and erase removed images' features. What a stopped run left goes after `grace` seconds."""
        return compact.compact(self._workspace, grace)


def workspace_of(collection: Collection) -> Workspace:
    """For the server, whose page needs more than the public API."""
    return collection._workspace


def _each(given: _Locations) -> Iterator[str]:
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if not isinstance(each, str | os.PathLike):
            raise UsageError(f"{type(each).__name__} is no path, id or name; a filter goes in `filter=`")
        yield os.fspath(each)


def _named(images: _Locations | None, filter: Filter | None) -> List[str] | None:
    if images is None and not filter:
        raise UsageError("name some images, or give a filter")
    return None if images is None else list(_each(images))
