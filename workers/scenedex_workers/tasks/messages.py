"""What orchestrators ask of workers, and what they get back. Importing this loads no image code."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from scenedex_storage.format.objects import Address, Ref
from scenedex_storage.format.shards import Slots
from scenedex_workers.duplicates.records import Pair, Picture, Verdict
from scenedex_workers.extract.pretrained import Network
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.media.reading import Item
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import BestGuess, Classification, CornerMatch, Rendered, SearchResult, Subject

QUEUES = ("ingest", "reduce", "query")


@dataclass(frozen=True)
class Request[Reply]:
    """`tasks.<module>.<function>` serves it. A task that takes longer than `seconds` is stopped."""

    queue: ClassVar[str] = "reduce"
    handler: ClassVar[str]
    seconds: ClassVar[int] = 3600
    store: Address


@dataclass(frozen=True)
class Extracted:
    """An image that is in the shard if `cause` is empty. An `unseen` one has to be staged for this worker."""

    hash: int = 0
    hash2: int = 0
    width: int = 0
    height: int = 0
    measures: dict[str, Any] = field(default_factory=dict)
    cause: str = ""
    retry: bool = False
    unseen: bool = False


@dataclass(frozen=True)
class Shard:
    images: list[Extracted]
    shard: Ref | None
    segment: Ref | None


@dataclass(frozen=True)
class Extract(Request[Shard]):
    """Write a shard, and with `projection` a segment too. `reuse` has blocks that the items already have.

    With `measure_only` the items have all their blocks, and nothing is written.
    """

    queue, handler = "ingest", "extract.extract"
    recipe: Recipe
    items: list[Item]
    staged: str | None = None
    reuse: list[Slots] | None = None
    projection: str | None = None
    measure_only: bool = False


@dataclass(frozen=True)
class Identify(Request[Network]):
    """Fetch a pretrained model, and say which weights it has."""

    queue, handler = "ingest", "identify.identify"
    name: str


@dataclass(frozen=True)
class Sum(Request[Ref]):
    """Covariance sums of `where`, with the blocks of those images whose hash is at most `sample_below`."""

    handler = "reduce.sum_moments"
    recipe: Recipe
    where: list[Slots]
    sample_below: int


@dataclass(frozen=True)
class Solved:
    projection: Ref
    dimensions: int


@dataclass(frozen=True)
class Solve(Request[Solved]):
    handler = "reduce.solve"
    recipe: Recipe
    sums: list[str]
    threads: int


@dataclass(frozen=True)
class OverRows[Reply](Request[Reply]):
    recipe: Recipe
    projection: str
    where: list[Slots]


@dataclass(frozen=True)
class Project(OverRows[Ref]):
    handler = "reduce.project"


@dataclass(frozen=True)
class Describe(OverRows[Ref]):
    handler = "reduce.describe"


@dataclass(frozen=True)
class Predict(OverRows[list[BestGuess]]):
    handler = "reduce.predict"
    classifier: str


@dataclass(frozen=True)
class Merge(Request[Ref]):
    """Merge segments. With `purge`, contents that the collection no longer has are left out.

    With `approximate` the result gets lists, around the centres of one of its `peers` or of the merged segments.
    """

    handler = "reduce.merge"
    segments: list[str]
    approximate: bool
    purge: bool = False
    peers: tuple[str, ...] = ()


@dataclass(frozen=True)
class MergeBesideIngest(Merge):
    queue = "ingest"


@dataclass(frozen=True)
class Training:
    classifier: Ref
    solver: str
    cost: float
    accuracy: float | None


@dataclass(frozen=True)
class Train(Request[Training]):
    """`labels` are indices into `names`, for the rows of the `descriptors` objects in order."""

    handler, seconds = "reduce.train_classifier", 24 * 3600
    projection: str
    descriptors: list[str]
    labels: list[int]
    names: list[str]
    threads: int


@dataclass(frozen=True)
class Rewrite(Request[Ref]):
    """Copy rows into one new shard: all their families, or only these."""

    handler = "reduce.rewrite"
    where: list[Slots]
    families: list[str] | None = None


@dataclass(frozen=True)
class IndexCorners(Request[Ref]):
    """Write a part of the corner index."""

    handler = "compare.index_corners"
    where: list[Slots]


@dataclass(frozen=True)
class MergeCorners(Request[Ref]):
    """Merge parts of the corner index. With `purge`, contents that the collection no longer has are left out."""

    handler = "compare.merge_corners"
    parts: list[str]
    purge: bool


@dataclass(frozen=True)
class Proposed:
    """`unreadable` has a message for each outside picture that could not be decoded.

    `overlaps` are records of the type `OVERLAP`.
    """

    pairs: list[Pair]
    unreadable: list[str]
    overlaps: bytes = b""


@dataclass(frozen=True)
class Propose(Request[Proposed]):
    """Look up stored and outside pictures in the corner index. With `similar`, overlaps count as pairs."""

    handler = "compare.propose"
    parts: list[str]
    where: list[Slots]
    outside: list[Picture]
    similar: bool


@dataclass(frozen=True)
class Judge(Request[list[Verdict]]):
    """A verdict for each pair. `pictures` has every content that they name."""

    handler = "compare.judge_pairs"
    pictures: list[Picture]
    pairs: list[Pair]


@dataclass(frozen=True)
class MeasureThumbnails(Request[list[dict[str, float | None]]]):
    """The measures of each row's pixels. `long_sides` are those of the pictures that the thumbnails were made from."""

    handler = "audit.measure_thumbnails"
    where: list[Slots]
    long_sides: list[int]


@dataclass(frozen=True)
class Compare[Reply](OverRows[Reply]):
    """Compare each row's descriptor with those in `references`, which are objects from `Describe`."""

    references: list[str]


@dataclass(frozen=True)
class CompareWithLabel(Compare[list[float]]):
    """Each row's distance from the nearest references that have its label."""

    handler = "audit.compare_with_label"
    labels: list[int]
    reference_labels: list[int]


@dataclass(frozen=True)
class CompareWithAll(Compare[list[tuple[float, float]]]):
    """Each row's distance from the nearest references over their own, and how extreme its descriptor is."""

    handler = "audit.compare_with_all"


@dataclass(frozen=True)
class OverVectors[Reply](Request[Reply]):
    """Work on the search vectors of some contents. `contents` is an object with their `hash`, and more columns."""

    segments: list[str]
    contents: str


@dataclass(frozen=True)
class Cluster(OverVectors[Ref]):
    """Divide the contents into `count` clusters, or as many as suit them."""

    handler = "explore.cluster"
    count: int | None


@dataclass(frozen=True)
class Sample(OverVectors[list[int]]):
    """The rows of the `count` contents that are most worth labelling, best first."""

    handler = "explore.sample"
    count: int


@dataclass(frozen=True)
class DrawMap(OverVectors[Ref]):
    """Give each content a place in two dimensions."""

    handler = "explore.draw_map"


@dataclass(frozen=True)
class Query[Reply](Request[Reply]):
    queue, seconds = "query", 600
    subject: Subject


@dataclass(frozen=True)
class Search(Query[SearchResult]):
    handler = "query.search"
    options: SearchOptions
    needs_whole_index: bool = False  # For `copies`: refuse, rather than miss images that are not indexed yet.


@dataclass(frozen=True)
class Classify(Query[Classification]):
    handler = "query.classify"
    top: int


@dataclass(frozen=True)
class MatchCorners(Query[CornerMatch]):
    handler = "query.match_corners"
    image: str


@dataclass(frozen=True)
class Preview(Query[Rendered]):
    handler = "preview.preview"
    side: int


@dataclass(frozen=True)
class Ping(Request[bool]):
    """Shows that a worker takes tasks. It needs no store."""

    queue = "query"
