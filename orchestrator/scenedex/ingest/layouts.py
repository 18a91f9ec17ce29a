"""What a data set's folders say of its images: their class and their split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from scenedex.ingest.sources.found import Place
from scenedex.ingest.sources.kinds import ARCHIVE

_KINDS = {"train": "train(?:ing)?", "val": "val(?:id(?:ation)?)?|dev", "test": "test(?:ing)?|eval(?:uation)?"}
_KIND = "|".join(f"(?P<{name}>{spellings})" for name, spellings in _KINDS.items())
# A split's word within a name, as in Training, seg_train, trainA and DIV2K_train_HR.
_SPLIT = re.compile(
    rf"(?P<before>.*?)(?<![a-z])(?:{_KIND})(?:[-_ ]?(?:set|data|dataset|images?|imgs?|split))?"
    r"(?!(?-i:[a-z]))(?P<after>.*)",
    re.IGNORECASE,
)
_ALSO_A_CLASS = ("train", "valid", "dev", "eval", "evaluation")
_YEAR = re.compile(r"20\d\d")
_SHARD = re.compile(
    r"(^(?!(19|20)\d\d\.)\d+|shard[-_]?\d+|[-_.](0\d+|\d{5,6}))(-of-\d+)?\.tar(\.\w+)?$|\.parquet$", re.IGNORECASE
)
_IMAGES = re.compile(r"images?|imgs?|jpe?g(images)?", re.IGNORECASE)
_ANNOTATIONS = re.compile(r"masks?|annotations?|labels|segmentation\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Meaning:
    """Each may be empty. `split_folder` is the folder or the shard whose name gave the split."""

    label: str
    split: str
    split_folder: str


class Layout:
    """A name alone does not tell: `train` is a split beside `test`, and a class beside `bus`."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._children: dict[str, set[str]] = defaultdict(set)
        for place in places:
            folder = place.folder
            while "/" in folder:
                folder, _, name = folder.rpartition("/")
                if name in self._children[folder]:
                    break
                self._children[folder].add(name)
        self._splits_in, self._splits_on_disk = cache(self._listed_splits), cache(_splits_on_disk)
        self._split, self._holds_splits = cache(self._split_of), cache(self._has_two_splits)
        self._are_split_alike = cache(self._has_two_with_splits)

    def meaning(self, place: Place) -> Meaning:
        folders = [place.root]
        for name in filter(None, place.folder.removeprefix(place.root).split("/")):
            folders.append(f"{folders[-1].rstrip('/')}/{name}")
        above = place.root.rpartition("/")[0]
        if self._has_rival_on_disk(above):  # The source is one class of a split.
            folders.insert(0, above)
        for depth, folder in enumerate(folders):
            if split := self._split(folder, is_top=not depth):
                return Meaning(self._label_in_split(folders, depth), split, folder)
        is_beside_splits = any(self._holds_splits(folder) for folder in folders[:-1])
        return Meaning("" if is_beside_splits else self._label(folders, in_split=False), "", "")

    def _split_of(self, folder: str, *, is_top: bool) -> str:
        parent, _, name = folder.rpartition("/")
        if not (found := _SPLIT.fullmatch(name_of(folder))):
            return ""
        inside, siblings, splits = self._children.get(folder, ()), self._children[parent], self._splits_in(parent)
        is_bare = not found["before"] and (not found["after"] or _YEAR.fullmatch(found["after"]))
        has_classes = any(not _IMAGES.fullmatch(each) and not _SPLIT.fullmatch(each) for each in inside)
        is_split = (
            _SHARD.search(name)
            or (is_bare and found[0].lower() not in _ALSO_A_CLASS)
            or (is_bare and found["train"] and (has_classes or (len(siblings) == 1 and (inside or not is_top))))
            or (_has_rival(found, splits) and (inside or len(siblings) - len(splits) < 2))
            or (is_top and self._has_rival_on_disk(folder))
        )
        return _kind(found) if is_split else ""

    def _label_in_split(self, folders: list[str], depth: int) -> str:
        below = folders[depth + 1 :]
        while below and name_of(below[0]) == name_of(folders[depth]) and self._is_alone(below[0]):
            del below[0]  # An archive named train.zip holds a folder named train.
        if label := self._label(below, in_split=True):
            return label
        # CLASS/train/, unless that is the whole data set.
        if depth and self._are_split_alike(folders[depth - 1].rpartition("/")[0]) and not _SHARD.search(folders[depth]):
            return self._label(folders[:depth], in_split=False)
        return ""

    def _label(self, folders: list[str], *, in_split: bool) -> str:
        """The name of the last folder that is named for a class."""
        if any(map(self._holds_annotations, folders)):
            return ""
        for folder in reversed(folders):
            name = name_of(folder)
            if _SHARD.search(folder.rpartition("/")[2]):
                break
            if not _IMAGES.fullmatch(name):
                return name if folder == folders[-1] or in_split or not self._is_alone(folder) else ""
            if folder == folders[-1] and self._holds_splits(folder):
                break
        return ""

    def _has_two_with_splits(self, parent: str) -> bool:
        return sum(bool(self._kinds_in(f"{parent}/{name}")) for name in self._children[parent]) > 1

    def _holds_annotations(self, folder: str) -> bool:
        parent, _, name = folder.rpartition("/")
        return bool(_ANNOTATIONS.fullmatch(name)) and any(map(_IMAGES.fullmatch, self._children[parent]))

    def _is_alone(self, folder: str) -> bool:
        return len(self._children[folder.rpartition("/")[0]]) < 2

    def _has_two_splits(self, folder: str) -> bool:
        """Whether it has two kinds of split, beside which any other folder is no class."""
        return len(self._kinds_in(folder)) > 1

    def _kinds_in(self, folder: str) -> set[str]:
        return {self._split(f"{folder}/{name}", is_top=False) for name in self._splits_in(folder)} - {""}

    def _listed_splits(self, folder: str) -> dict[str, re.Match[str]]:
        return _split_names(self._children.get(folder, ()))

    def _has_rival_on_disk(self, folder: str) -> bool:
        found = _SPLIT.fullmatch(name_of(folder))
        return bool(found and _has_rival(found, self._splits_on_disk(folder.rpartition("/")[0])))


def name_of(folder: str) -> str:
    """A folder's name, or an archive's without its extension."""
    return ARCHIVE.sub("", folder.rpartition("/")[2])


def _splits_on_disk(folder: str) -> dict[str, re.Match[str]]:
    with suppress(OSError):
        return _split_names(os.listdir(folder))
    return {}


def _split_names(names: Iterable[str]) -> dict[str, re.Match[str]]:
    return {name: found for name in names if (found := _SPLIT.fullmatch(name_of(name)))}


def _has_rival(found: re.Match[str], siblings: dict[str, re.Match[str]]) -> bool:
    """Whether a sibling is named in the same way for another split."""
    return any(_rest(each) == _rest(found) and _kind(each) != _kind(found) for each in siblings.values())


def _rest(found: re.Match[str]) -> tuple[str, str]:
    return found["before"], re.sub(r"[\d\W_]", "", found["after"])


def _kind(found: re.Match[str]) -> str:
    return next(name for name in _KINDS if found[name])
