"""How groups of duplicates are put into words, for the terminal and for the report."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenedex.curate.duplicates.groups import DuplicateGroup, Member

HEADINGS = {
    "identical": "Identical files",
    "copy": "Copies of one picture",
    "edited": "Edits of one picture",
    "similar": "Similar shots",
}


def notes(image: Member, group: DuplicateGroup) -> list[str]:
    """What there is to say of a member, besides its kind, its path and its size."""
    said = [image.reason] if image.reason else []
    if image.label:
        said.append(f"label: {image.label}")
    if image.decision:
        said.append(f"decision: {image.decision}")
    if image.same_file_as:
        said += [f"hard link of {other.path}" for other in group.images if other.id == image.same_file_as]
    if target := getattr(image, "moved_to", None):
        said.append(f"moved to {target}")
    if reason := getattr(image, "stayed", None):
        said.append(f"not moved: {reason}")
    return said
