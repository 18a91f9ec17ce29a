"""Names for exported files and folders, which stay inside their folder and apart on any file system."""

import re
import unicodedata

from scenedex.escaping import unicode_only

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_HIDING = re.compile(r"^[\s.]+|^__+|[\s.]+$")  # Loaders pass over names that start so, and Windows drops such ends.
# Hugging Face takes a name with one of these words, in lower case, for that of a split.
_SPLIT_WORD = re.compile(r"(?<![^-._ \d])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._ \d])")
_BYTES = 200  # Of the 255 that a name may have.


def safe_name(text: str) -> str:
    name = _UNSAFE.sub("_", unicode_only(text)).encode()[:_BYTES].decode(errors="ignore")
    return re.sub("^__+", "_", _HIDING.sub("_", name)) or "_"


class Names:
    """The names in one folder. They differ by more than their case or the form of their accents.

    With `hides_splits`, words such as "train" get a capital, so that no loader takes them for a split.
    """

    def __init__(self, *, hides_splits: bool) -> None:
        self._hides_splits = hides_splits
        self._tried: dict[str, int] = {}

    def new(self, text: str, extension: str = "") -> str:
        stem = safe_name(text)
        if self._hides_splits:
            stem = _SPLIT_WORD.sub(lambda word: word[0].capitalize(), stem)
        name = stem + extension
        key = first = _key(name)
        while key in self._tried:
            self._tried[first] += 1
            name = f"{stem} ({self._tried[first]}){extension}"
            key = _key(name)
        self._tried[key] = 1
        return name


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
