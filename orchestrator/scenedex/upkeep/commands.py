"""`verify`, with or without a repair."""

from dataclasses import replace

from scenedex.upkeep.repair import repair_store
from scenedex.upkeep.verify import VerifyReport, verify_store
from scenedex.workspace import Workspace
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import DamagedLogError
from scenedex_storage.format import marker


def verify(workspace: Workspace, *, repair: bool) -> VerifyReport:
    damaged = []
    try:
        workspace.objects().identify()
    except marker.DamagedMarkerError:
        damaged.append(marker.MARKER)
        if not repair:
            return VerifyReport(False, 1, damaged, 0)
        marker.rewrite(workspace.store)
        workspace.objects().identify()
    try:
        log = Log(workspace.objects(), thorough=True)  # What this process remembers says nothing of what is stored.
    except DamagedLogError as error:
        workspace.watcher.tell(str(error))
        return VerifyReport(False, 1, [error.key], 0, remaining=[error.key])
    report = verify_store(log, workspace.watcher)
    report = replace(report, damaged=damaged + report.damaged)
    if not (repair and report.damaged):
        return report
    with workspace.dispatcher() as dispatcher:
        return repair_store(log, dispatcher, report)
