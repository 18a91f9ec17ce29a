"""The contact sheet of `clusters`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scenedex.ingest.sources.listing import Location
from scenedex.output.reports import write_page

if TYPE_CHECKING:
    from scenedex.collection import Collection
    from scenedex.curate.clusters import Cluster, ClusterImage

_SECTIONS = 100  # Clusters. With their pictures, that is about 25 MB.
_TYPICAL = 6  # Pictures from the head of each cluster: one row.
_SPREAD = 12  # Pictures from the rest, evenly down to the least typical.


def clusters_page(file: Location, collection: Collection, clusters: Sequence[Cluster]) -> None:
    """Each cluster's most typical pictures, and a cross-section of the others."""
    sections = [(one, one.images[:_TYPICAL], _spread(one.images[_TYPICAL:])) for one in clusters[:_SECTIONS]]
    images = sum(one.size for one in clusters)
    write_page(file, "clusters.html", collection, sections=sections, total=len(clusters), images=images)


def _spread(images: Sequence[ClusterImage]) -> list[ClusterImage]:
    return [images[at] for at in np.linspace(0, len(images) - 1, min(len(images), _SPREAD), dtype=int)]
