"""What the catalog knows of each file and of each content, as named, typed columns.

A store holds only the attributes that have been set, and keeps those that a release does not know.
So a new one is a line here, and no change of format. A missing value is NaN or NaT where the type has one,
and otherwise zero.
"""

import enum
from typing import Any

import numpy as np

from scenedex_storage.catalog.texts import TEXT

TIME = np.dtype("<M8[s]")  # As on a wall clock, with no time zone.


class State(enum.IntEnum):
    IMAGE = 1
    UNDECODABLE = 2  # Not tried again until the file changes.
    RETRY = 3  # Failed for a reason that may pass.
    REMOVED = 4  # Kept so that a slow ingest cannot bring the image back.


class Giver(enum.IntEnum):
    """Who gave a label."""

    SOURCE = 0
    MODEL = 1
    PERSON = 2


class Decision(enum.IntEnum):
    """What a person has decided about a file that has duplicates. 0 is no decision."""

    KEEP = 1
    DROP = 2


# What an ingest writes for every file.
ROW = np.dtype(
    [
        ("id", "<u8"),  # Hash of the path.
        ("hash", "<u8"),  # With `hash2`, the 128-bit hash of the content. A failed file keeps its last good one.
        ("hash2", "<u8"),
        ("size", "<i8"),
        ("stamp", "<i8"),  # Changes when the source does: a modification time, or a hash of an ETag.
        ("inode", "<u8"),  # With `ctime`, it tells local files apart that have one size and one stamp.
        ("ctime", "<i8"),
        ("listed", "<i8"),  # When the source was seen with that stamp, in nanoseconds.
        ("modified", TIME),  # By the clock of the machine that ingested it.
        ("version", "<i8"),  # The entry that last changed the content or the state.
        ("shard", "<u8"),
        ("slot", "<u4"),
        ("width", "<u4"),
        ("height", "<u4"),
        ("given", TEXT),  # The label from a source or a model. A person's is the content's, and comes first.
        ("giver", "u1"),
        ("renamed", TEXT),  # What a person has renamed `given` to.
        ("given_version", "u1"),  # 1 for a label from format 1, which only a later edit overrides.
        ("cause", TEXT),
        ("state", "u1"),
    ]
)

DECISION: dict[str, np.dtype[Any]] = {
    "decision": np.dtype("u1"),
    "decided_on": np.dtype("<u8"),  # The content. The decision holds only while the file has it.
    "decided_in": np.dtype("<i8"),  # The edit, and the id that the file had then. By these an undo finds it.
    "decided_for": np.dtype("<u8"),
}

# The journal of a file that is being moved to a folder of duplicates. The finished edit keeps it for an undo.
MOVE: dict[str, np.dtype[Any]] = {
    "moving_in": np.dtype("<i8"),  # The edit that began the move.
    "moving_to": TEXT,  # The folder, percent-encoded.
    "moving_number": np.dtype("<u4"),  # 1, or the number that is added to its name there.
    "moving_for": np.dtype("<u8"),  # Its keeper's id.
    "moving_hash": np.dtype("<u8"),  # Its content, since another file may come to its path.
    "moving_hash2": np.dtype("<u8"),
    "moving_disk": np.dtype("<u2"),  # How many characters of its path are its disk's mount point.
}

OF_FILES: dict[str, np.dtype[Any]] = {name: ROW[name] for name in ROW.names or ()} | {
    **DECISION,
    **MOVE,
    "missing": np.dtype("?"),  # An ingest saw that the file is gone.
    "replaced": np.dtype("<u8"),  # The content whose label this file took over, until that has been checked.
    "replaced_stamp": np.dtype("<i8"),  # That content's stamp, which it keeps if it has moved.
    "carried": np.dtype("?"),  # `given` was taken over in that way.
    "source_split": TEXT,  # What its folder gives. A `drawn_split` comes first.
    "split_folder": TEXT,  # That folder, percent-encoded.
    "second_split": TEXT,  # The same for a file that is linked from two splits.
    "second_split_folder": TEXT,
    "audited": np.dtype("<u8"),  # The content that it had at the last audit.
}

# One issue of one file, and what that rests on. `issue` is one of `issues.NUMBERS`.
FINDING = np.dtype(
    [
        ("id", "<u8"),
        ("hash", "<u8"),
        ("issue", "u1"),
        ("score", "<f4"),
        ("reason", TEXT),
        ("label", TEXT),
        ("other_id", "<u8"),  # The image whose path ends the reason, or 0.
        ("other_hash", "<u8"),
    ]
)

# The measures that need only pixels, so that a thumbnail can stand in for the file.
PIXEL_MEASURES: dict[str, np.dtype[Any]] = dict.fromkeys(
    "luminance shadows midtones highlights clipped colour margin contrast sharpness".split(), np.dtype("<f2")
)

# What workers find out about each content that they decode. `scenedex_workers.extract.measures` computes them.
MEASURES: dict[str, np.dtype[Any]] = {
    "format": TEXT,
    "frames": np.dtype("<u4"),
    "taken": TIME,
    "camera": TEXT,
    **PIXEL_MEASURES,
}

OF_CONTENTS: dict[str, np.dtype[Any]] = MEASURES | {
    "hash": np.dtype("<u8"),
    "measured": TEXT,  # The names of the measures that were taken, split by commas. One may have found no value.
    "cluster": np.dtype("<f4"),
    "drawn_split": TEXT,
    "map_x": np.dtype("<u2"),
    "map_y": np.dtype("<u2"),
    "outlier_score": np.dtype("<f4"),
    "dismissed": np.dtype("<u2"),  # The issues that a person has dismissed, with a bit for each.
    "label": TEXT,  # A person's label. It may be empty, and still come first.
    "label_version": np.dtype("<i8"),  # The entry in which a person gave it, or 0 if none did.
    "confirmed": np.dtype("?"),  # They gave it when the picture had it already.
    "inherited_from": np.dtype("<u8"),  # The content that had the label before its file was edited.
    "original": np.dtype("<u8"),  # The content that its file had before all its edits in place.
    "different": TEXT,  # The edits in which a person declared it different from other contents, split by commas.
    # The label of the last labelled file that changed to another content, and the entry since which it is gone.
    "left_given": TEXT,
    "left_giver": np.dtype("u1"),
    "left_given_version": np.dtype("u1"),
    "left_renamed": TEXT,
    "left_version": np.dtype("<i8"),
}
