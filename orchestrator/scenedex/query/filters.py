"""From the filter that a caller gives to the one that the catalog and the workers apply."""

from dataclasses import replace
from typing import Any

import numpy as np

from scenedex.ingest.sources.listing import as_stored
from scenedex.workspace import Workspace
from scenedex_storage.catalog.edits import count_images
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import count_unaudited
from scenedex_storage.errors import UsageError


def resolve(workspace: Workspace, filter: Filter | None, **conditions: str | None) -> Filter:
    """The filter with those `conditions` that are set, and with its path spelled as the collection spells it."""
    if not isinstance(filter, Filter | None):
        raise UsageError(f"a filter is a Filter, such as Filter(under=FOLDER), and no {type(filter).__name__}")
    given: dict[str, Any] = {name: value for name, value in conditions.items() if value is not None}
    filter = replace(filter or Filter(), **given)
    if filter.after or filter.before:
        catalog = workspace.log().catalog
        if undated := int(np.isnat(catalog.dates()[catalog.positions()]).sum()):
            workspace.watcher.tell(
                f"{undated:,} images have no date and are left out; the next ingest of their source gives them one"
            )
    if filter.issue:
        tell_of_unaudited(workspace)
    if filter.cluster and np.isnan(workspace.log().catalog.attribute("cluster")).all():
        workspace.watcher.tell("no image is in a cluster; run `scenedex clusters`")
    if filter.under is None:
        return filter
    return replace(filter, under=as_stored(lambda: workspace.log().catalog, [filter.under])[0])


def tell_of_unaudited(workspace: Workspace) -> None:
    """An image without a finding would else pass for a sound one."""
    if count := count_unaudited(workspace.log().catalog):
        workspace.watcher.tell(f"no audit has seen {count_images(count)}; run `scenedex audit`")
