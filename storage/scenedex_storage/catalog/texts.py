"""Labels and other repeated texts, kept in columns as numbers."""

import threading
import unicodedata
from collections.abc import Iterable

import numpy as np

from scenedex_storage.format.columns import Array

TEXT = np.dtype("<i4")  # The type of a column of text numbers, and of no other column.


class Texts:
    """Each text's number. Numbers never change, so snapshots share one of these. Text 0 is empty.

    Texts are composed (Unicode NFC), so that both spellings of "café" are one label.
    """

    def __init__(self) -> None:
        self._texts, self._numbers = [""], {"": 0}
        self._adding = threading.Lock()

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, number: int) -> str:
        return self._texts[number]

    def find(self, text: str) -> int:
        """A text's number, or -1."""
        return self._numbers.get(unicodedata.normalize("NFC", text), -1)

    def number(self, text: str) -> int:
        """A text's number, which is made if the text is new."""
        text = unicodedata.normalize("NFC", text)
        if text not in self._numbers:
            with self._adding:
                if text not in self._numbers:
                    self._texts.append(text)
                    self._numbers[text] = len(self._texts) - 1
        return self._numbers[text]

    def equal(self, column: Array, text: str) -> Array:
        return np.asarray(column == self.find(text))

    def listing(self, column: Array, names: Iterable[str]) -> Array:
        """Whether each text of a column is a list, split by commas, that has all of these names."""
        wanted, has = set(names), np.zeros(len(self), bool)
        for number in np.flatnonzero(np.bincount(column)).tolist():
            has[number] = wanted <= set(self[number].split(","))
        return has[column]

    def numbers(self, texts: Iterable[str]) -> Array:
        return np.fromiter(map(self.number, texts), TEXT)
