"""Whether two frames show the same, and if not, how they differ."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision import changes
from scenedex_workers.vision.differences import Difference, measure
from scenedex_workers.vision.overlap import at_one_size, crop, has_plain_margins, size_of
from scenedex_workers.vision.planes import Planes, reduce, reduction

PHOTO_PIXELS = 3_200_000  # The most at which photos are compared: 12 megapixels, halved.
TEXT_PIXELS = 9_000_000  # The same for pages and screens: A4 at 300 dots per inch.

# The rest were set between what copies and edits of photos reach.
_TEXT = 0.6  # `text_share`. Photos stay under 0.3, and forms and screens over 0.8.
_TONE = (0.7, 0.85)  # Levels of luma, and of chroma. JPEG at quality 25 shifts them by 0.6 and 0.8.
_SOFTENING = (0.25, 0.4)  # Square pixels at one size, and after resizing. A blur of radius 0.7 is 0.5.
_OUTLIER = 6.0  # Multiples of a square's noise. Copies stay under 5, and the faintest marks are over 8.
_TEXT_OUTLIER = 3.5  # The same for text, where one changed digit can be as low as 3.6.
_PEAK = 20  # Levels that no noise excuses. JPEG at quality 25 reaches 14, and a digit in a small caption 20.
_TEXT_PEAK = 6  # The same for text, and less as it is shrunk: a small grey digit, halved, may change by only 3.6.
_GREY = 0.5  # Levels of `colourfulness`, which rounding alone leaves in a tinted picture.
_BOLD = 55  # Levels of luma. Under this, a photo's texture makes a mark look two-sided.
_OTHER_SUBJECT = 90  # Levels of luma that no change of tone or sharpness leaves unexplained.
_TWO_SIDED = 0.25  # Of a change's outline that each picture owns, where something was replaced or has moved.
_TEXT_TWO_SIDED = 0.1  # The same for text. Other words give 0.3 or more, and a stamp next to none.
_BALANCED = 0.2  # `sign_balance`. A thing that moves gives about 1, and a watermark or band about 0.


class Change(Enum):
    """The phrase for each way of differing."""

    TIME = "the capture times differ"
    FRAMES = "the frames or pages differ"
    CONTENT = "the content differs"
    HUE = "the subject has another colour"
    UNCHECKED = "not every frame or band could be compared"
    SHIFT = "each shows a part that the other lacks"
    CROP = "one is trimmed"
    TRANSPARENCY = "the transparency differs"
    GREY = "one is grey or tinted"
    TONE = "the tones or colours differ"
    SHARPNESS = "the sharpness differs"
    MARK = "one is marked or retouched"
    TEXT = "the text is too degraded to confirm that it is the same"
    VALUES = "the pixel values differ"


@dataclass(frozen=True)
class FramePair:
    """Two frames that face the same way, and the box of their shared area in each."""

    first: Planes
    second: Planes
    boxes: tuple[Array, Array]

    @cached_property
    def sizes(self) -> tuple[Array, Array]:
        return size_of(self.first[0], self.boxes[0]), size_of(self.second[0], self.boxes[1])

    @property
    def is_resized(self) -> bool:
        return bool((self.sizes[0] != self.sizes[1]).any())

    @cached_property
    def is_exact(self) -> bool:
        """Whether the shared area has the same pixels."""
        ours, theirs = self.at_one_size
        return not self.is_resized and len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs, strict=True))

    @cached_property
    def shows_more(self) -> tuple[bool, bool]:
        """Whether each has more than padding outside the shared area."""
        return not has_plain_margins(self.first, self.boxes[0]), not has_plain_margins(self.second, self.boxes[1])

    @cached_property
    def at_one_size(self) -> tuple[Planes, Planes]:
        return at_one_size(self.first, self.second, self.boxes)

    @cached_property
    def is_text(self) -> bool:
        return any(changes.text_share(planes[0]) > _TEXT for planes in self.at_one_size)

    @cached_property
    def aligned(self) -> tuple[Planes, Planes]:
        """The shared area of each, at the size at which they are compared."""
        ours, theirs = self.at_one_size
        factor = reduction(ours[0].shape, TEXT_PIXELS if self.is_text else PHOTO_PIXELS)
        return tuple(reduce(plane, factor) for plane in ours), tuple(reduce(plane, factor) for plane in theirs)

    @cached_property
    def fine(self) -> Difference:
        ours, theirs = self.aligned
        # Text is sought in the larger, since shrinking runs its lines together.
        larger = int(self.sizes[1].prod() > self.sizes[0].prod())
        luma = crop((self.first, self.second)[larger][0], self.boxes[larger])
        luma = reduce(luma, reduction(luma.shape, PHOTO_PIXELS))
        text = None if self.is_text else changes.text_mask(luma, ours[0].shape)
        return measure(ours[0], theirs[0], sigma=1, text=text)

    @cached_property
    def outline_shares(self) -> tuple[float, float]:
        ours, theirs = self.aligned
        return changes.outline_shares(ours, theirs)

    @cached_property
    def colourfulness(self) -> tuple[float, float]:
        ours, theirs = self.aligned
        return changes.colourfulness(ours), changes.colourfulness(theirs)

    @cached_property
    def change(self) -> Change | None:
        """None for copies."""
        change = None if self.is_exact else self._inner_change()
        if change not in (Change.CONTENT, Change.HUE) and any(self.shows_more):
            return Change.SHIFT if all(self.shows_more) else Change.CROP
        return change

    def _inner_change(self) -> Change | None:
        ours, theirs = self.aligned
        if changes.is_recoloured(ours, theirs):
            return Change.HUE
        if min(self.colourfulness) < _GREY < max(self.colourfulness) / 2:
            return Change.GREY
        # Chroma is stored coarsely, and a faint mark stands out from the noise only at a coarse scale.
        luma, red, blue = (measure(reduce(ours[i], 2), reduce(theirs[i], 2), sigma=1.5) for i in range(3))
        if self.is_text and self.fine.peak > _PEAK and self.fine.outlier > _OUTLIER and self._is_replaced():
            return Change.CONTENT  # Ahead of the tones, since a codec may shift an even ground by a level.
        if self.fine.peak > _OTHER_SUBJECT and self._is_replaced():
            return Change.CONTENT  # As when two pictures share a caption, whose tones differ too.
        if abs(self.fine.softening) > _SOFTENING[self.is_resized]:
            return Change.SHARPNESS
        if luma.tone > _TONE[0] or max(red.tone, blue.tone) > _TONE[1]:
            return Change.TONE
        if any(map(self._stands_out, (self.fine, luma, red, blue))):
            if self.is_text and self.fine.peak < _PEAK and self.fine.outlier < _OUTLIER:
                return Change.TEXT
            return Change.CONTENT if self._is_replaced() else Change.MARK
        return self._transparency_change()

    def _is_replaced(self) -> bool:
        """Whether each has something that the other lacks. A mark only adds, and mostly lightens or darkens."""
        if self.is_text:
            return min(self.outline_shares) > _TEXT_TWO_SIDED
        ours, theirs = self.aligned
        if self.fine.peak < _BOLD and self.fine.text_peak < _PEAK:
            return False
        return min(self.outline_shares) > _TWO_SIDED and changes.sign_balance(ours[0], theirs[0]) > _BALANCED

    def _transparency_change(self) -> Change | None:
        ours, theirs = self.aligned
        if len(ours) == len(theirs) == 3:
            return None
        opaque = np.full_like(ours[0], 255)
        our_alpha, their_alpha = (*ours, opaque)[3], (*theirs, opaque)[3]
        alpha = measure(our_alpha, their_alpha, sigma=1)
        if alpha.tone <= _TONE[0] and abs(alpha.softening) <= _SOFTENING[1] and not self._stands_out(alpha):
            return None
        is_other_shape = min(changes.outline_shares((our_alpha,) * 3, (their_alpha,) * 3)) > _TEXT_TWO_SIDED
        return Change.CONTENT if is_other_shape else Change.TRANSPARENCY

    def _stands_out(self, difference: Difference) -> bool:
        shrinking = max((self.sizes[0] / self.sizes[1]).max(), (self.sizes[1] / self.sizes[0]).max())
        text_peak = _TEXT_PEAK / shrinking
        outlier, peak = (_TEXT_OUTLIER, text_peak) if self.is_text else (_OUTLIER, _PEAK)
        return bool(difference.outlier > outlier or difference.peak > peak or difference.text_peak > text_peak)
