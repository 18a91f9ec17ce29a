"""The sizes of a picture that extractors share."""

from collections.abc import Callable

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision.resizing import SIDE, fit_within, square


class Views:
    """`gray` is a square of 256 pixels, and `small` keeps its shape within one. Each is made when first asked for."""

    def __init__(self, rgb: Array, in_detail: Callable[[], Array] | None = None) -> None:
        self.rgb = rgb
        self._in_detail = in_detail
        self._detailed: Array | None = None
        self._gray: Array | None = None
        self._small: Array | None = None
        self._small_gray: Array | None = None

    @property
    def detailed(self) -> Array:
        """`rgb`, or the picture itself where that is a file's own thumbnail."""
        if self._detailed is None:
            self._detailed = self._in_detail() if self._in_detail else self.rgb
        return self._detailed

    @property
    def gray(self) -> Array:
        if self._gray is None:
            self._gray = square(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY))
        return self._gray

    @property
    def small(self) -> Array:
        if self._small is None:
            self._small = fit_within(self.rgb, SIDE)
        return self._small

    @property
    def small_gray(self) -> Array:
        if self._small_gray is None:
            self._small_gray = np.asarray(cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY))
        return self._small_gray
