"""What sort of change lies between two aligned pictures that are not copies."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.vision.planes import Planes, blur, quantile, reduce, reduction, sample

_TEXT_PIXELS = 500_000  # The most at which text is looked for. A page's lines are still strokes there.
_TEXT_WINDOW = 21  # Pixels on a side, about two lines of such text.
_STROKE = 20  # Levels from the ground. Light grey text, reduced, stands out by this much.
_EVEN = 2  # Levels from the ground within which a pixel is part of it.
_LEAST_GROUND = 0.1  # The share of a picture that one level must fill to be its ground.
_LETTER_GAP = np.ones((9, 9), np.uint8)  # Joins letters into lines, and loose leaves to their tree.
_LEAST_INK = 20  # Bold pixels in a patch of writing. Fewer are a speck.
_MOST_INK = 0.5  # Of a patch of writing. Small blurred text fills 0.4, and a photo nearly all.
_MARK_SHARE = 0.3  # Of the largest change, above which a pixel is part of the mark.
_MARK_GAP = np.ones((5, 5), np.uint8)  # Holes in a mark up to this size are filled.
_KEPT_MEAN = 0.15  # Of a change's size. Blurring shifts the mean by less, and a mark of one colour by more.
_SMOOTHED = 1.5  # The factor by which blurring that hides a face weakens the edges, beside the original and around it.
_CLIPPED = 8  # Levels from white, within which JPEG leaves what was clipped.
_SHADE = 12  # Levels. JPEG's noise and a tone curve spread a clipped white by less.
_CHROMA_SAMPLES = 4000  # Pixels. A subject that fills a hundredth of the picture has 40 of them.
_VIVID = 16  # Levels of chroma above which a hue is well defined, whatever the white balance.
_OTHER_HUE = np.cos(np.radians(20))  # Tone curves turn a vivid hue by less, until a channel clips.


def text_share(luma: Array) -> float:
    """The share of the strokes that lie on an even ground: most in forms and screenshots, few in photos."""
    luma = reduce(luma, reduction(luma.shape, _TEXT_PIXELS))
    distance = cv2.absdiff(luma, cv2.resize(cv2.medianBlur(luma[::4, ::4], 5), luma.shape[::-1]))
    is_even = cv2.blur((distance <= _EVEN) * np.uint8(255), (_TEXT_WINDOW, _TEXT_WINDOW)) > 0.4 * 255
    strokes = distance > _STROKE
    return int(np.count_nonzero(strokes & is_even)) / max(int(np.count_nonzero(strokes)), 1)


def text_mask(luma: Array, shape: tuple[int, ...]) -> Array | None:
    """Where writing stands apart on the picture's main ground, as under a photo on a screen, at `shape`. Or None.

    Twigs against a white sky are strokes too, but they join the rest of the photo.
    """
    levels = sample(luma)
    counts = np.convolve(np.bincount(levels, minlength=256), np.ones(2 * _EVEN + 1), "same")
    if counts.max() < _LEAST_GROUND * levels.size:
        return None
    distance = cv2.absdiff(luma, np.full_like(luma, counts.argmax()))
    ink = distance > _STROKE / 2
    count, patches = cv2.connectedComponents(cv2.dilate(ink.view(np.uint8), _LETTER_GAP))
    areas, inked, bold = (
        np.bincount(each, minlength=count) for each in (patches.ravel(), patches[ink], patches[distance > 2 * _STROKE])
    )
    is_text = (bold > _LEAST_INK) & (inked < _MOST_INK * areas)
    if not is_text.any():
        return None
    return np.asarray(cv2.resize(is_text.view(np.uint8)[patches], shape[::-1], interpolation=cv2.INTER_NEAREST) > 0)


def outline_shares(first: Planes, second: Planes) -> tuple[float, float]:
    """How much of the outline of the change is an edge in the first picture alone, and in the second alone.

    A mark's outline is an edge only where the mark is. A thing that moved, or was replaced, has edges in both.
    """
    ours, theirs = (blur(cv2.merge(planes[:3]), 1) for planes in (first, second))
    size = cv2.transform(cv2.absdiff(ours, theirs), np.ones((1, 3)))
    changed = cv2.morphologyEx((size > _MARK_SHARE * size.max()).view(np.uint8), cv2.MORPH_CLOSE, _MARK_GAP)
    outline = np.flatnonzero(cv2.morphologyEx(changed, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    our_slopes, their_slopes = (_slopes(image, outline) for image in (ours, theirs))
    weights = ((their_slopes - our_slopes) ** 2).sum(1)
    gain = (their_slopes**2 - our_slopes**2).sum(1)
    total = weights.sum() + 1e-6
    return float(weights[gain < -weights / 3].sum() / total), float(weights[gain > weights / 3].sum() / total)


def _slopes(image: Array, places: Array) -> Array:
    """(N, 6): each plane's slope along x and y at N flat indices. Chroma varies less, so counts double."""
    pixels = image.reshape(-1, 3)
    slopes = [
        pixels.take(places + step, 0, mode="clip") - pixels.take(places - step, 0, mode="clip")
        for step in (1, image.shape[1])
    ]
    return np.asarray(np.hstack(slopes) * np.tile([1, 2, 2], 2))


def mark_contrast(first: Planes, second: Planes) -> float:
    """From -1, if the changed pixels stand out from those around them only in the first picture, to 1 for the second.

    A translucent mark flattens the texture under it, which misleads `outline_shares` but not this.
    """
    our_pixels, their_pixels = (cv2.merge(planes[:3]).astype(np.float32) for planes in (first, second))
    change = blur(their_pixels - our_pixels, 0.7)
    changed = np.sign(change) * (abs(change) > _MARK_SHARE * abs(change).max())
    weights = changed - blur(changed, 2)
    ours, theirs = float(np.vdot(weights, our_pixels)), float(np.vdot(weights, their_pixels))
    return (abs(theirs) - abs(ours)) / (abs(theirs - ours) + 1e-6)


def sign_balance(first: Array, second: Array) -> float:
    """Of how much the change lightens and how much it darkens, the lesser as a share of the greater."""
    change = blur(second, 1) - blur(first, 1)
    least = _MARK_SHARE * abs(change).max()
    less, more = sorted([change[change > least].sum(), -change[change < -least].sum()])
    return float(less / (more + 1e-6))


def burnt_share(luma: Array, other: Array) -> float:
    """The share of a picture that is white, where the other still has shades. Darkening cannot bring those back."""
    ours, theirs = sample(luma), sample(other)
    shades = theirs[ours > 255 - _CLIPPED]
    return float((shades < quantile(shades, 0.9) - _SHADE).sum() / ours.size) if len(shades) else 0


def colourfulness(planes: Planes) -> float:
    """The mean chroma that the luma does not predict, in levels. About 0 for a grey, sepia or tinted picture."""
    planes = tuple(reduce(plane, 8) for plane in planes[:3])  # Codecs keep no finer chroma than this for sure.
    chroma, design = _chroma(planes), np.vander(sample(planes[0], _CHROMA_SAMPLES) / 255, 3)
    fit = np.linalg.solve(design.T @ design + 1e-6 * np.eye(3), design.T @ chroma)
    return float(abs(chroma - design @ fit).mean())


def is_recoloured(first: Planes, second: Planes) -> bool:
    """Whether most of what changed colour is vivid in both and has another hue, while the ground kept its own."""
    ours, theirs = _chroma(first), _chroma(second)
    change = abs(theirs - ours)
    changed = change > _VIVID / 2
    is_vivid = np.minimum(abs(ours), abs(theirs)) > _VIVID
    turned = changed & is_vivid & ((ours * theirs.conj()).real < _OTHER_HUE * abs(ours * theirs))
    return bool(turned.sum() > max(0.6 * changed.sum(), 0.01 * changed.size) and (change < _EVEN).mean() > 0.2)


def _chroma(planes: Planes) -> Array:
    """A sample of the pixels' chroma, as complex numbers."""
    return np.asarray(sample(planes[1], _CHROMA_SAMPLES) + 1j * sample(planes[2], _CHROMA_SAMPLES) - (128 + 128j))


def blurred_patch(first: Array, second: Array) -> int:
    """1 if the change is a place that is blurred in the second luma, -1 if in the first, and otherwise 0."""
    change = blur(second, 1) - blur(first, 1)
    changed = blur(abs(change), 4)
    changed = changed > _MARK_SHARE * changed.max()
    if abs(change[changed].mean()) > _KEPT_MEAN * abs(change[changed]).mean():
        return 0
    around = (blur(changed.astype(np.float32), 6) > 0.02) & ~changed
    edges = [abs(blur(each, 1) - blur(each, 2.5)) for each in (first, second)]
    for side, (sharp, soft) in ((1, edges), (-1, edges[::-1])):
        if around.any() and _SMOOTHED * soft[changed].mean() < min(sharp[changed].mean(), soft[around].mean()):
            return side
    return 0
