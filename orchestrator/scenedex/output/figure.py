"""One picture of every step that the two papers draw."""

import os
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scenedex.ingest.sources.listing import Location
from scenedex.output.exports import replacing
from scenedex.query.subjects import subjects
from scenedex_storage.errors import UsageError
from scenedex_workers.arrays import Array
from scenedex_workers.media.decoding import decode_named
from scenedex_workers.search.results import Subject
from scenedex_workers.vision import codes, segmentation
from scenedex_workers.vision.corner_settings import FRAME, CornerMethod, CornerSettings
from scenedex_workers.vision.corners import corners, quick_corners, segment
from scenedex_workers.vision.gist import gist
from scenedex_workers.vision.resizing import SIDE, fit_within, square

_PANEL, _GAP, _CAPTION, _COLUMNS = 256, 12, 24, 5


def explain(image: Location, output: Location, method: CornerMethod | None = None) -> int:
    """Draw an image file's codes, GIST, segmentation and corners into a PNG, and count the method's corners."""
    if Path(output).suffix.lower() != ".png" or os.path.realpath(output) == os.path.realpath(image):
        raise UsageError("the output must be a .png file, and not the image itself")
    subject = next(subjects(image))
    if not (isinstance(subject, Subject) and subject.data is not None):
        raise UsageError(f"cannot read {os.fspath(image)} as an image file")
    rgb = decode_named(subject.data, subject.name).rgb
    settings = method if isinstance(method, CornerSettings) else CornerSettings()
    gray, small = square(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)), fit_within(rgb, settings.working_size)
    painted, points = segment(small, settings), corners(rgb, settings)
    quick = quick_corners(fit_within(rgb, SIDE))
    energy = gist(gray).reshape(4, 8, 4, 4).transpose(0, 2, 1, 3).reshape(16, 32)
    lines = zip(("diagonal", "antidiagonal", "vertical", "horizontal"), codes.llbp(gray), strict=True)
    panels = {
        "Grey, 256 x 256": gray,
        "MCT": codes.mct(gray),
        "MCT, 9 x 9": codes.mct9(gray),
        "LMBP-LT": codes.lmbp_lt(gray),
        "Contrast": _stretched(np.sqrt(codes.contrast(gray))),
        **{f"LL-BP, {name}": 4 * code for name, code in lines},
        "GIST: scales down, angles across": _stretched(energy).repeat(8, axis=0).repeat(8, axis=1),
        "Input": small,
        "Illumination corrected": segmentation.to_rgb(segmentation.correct_illumination(segmentation.to_luv(small))),
        "Mean-shift regions": painted,
        f"{len(points)} Harris corners": _marked(painted, points),
        f"{len(quick)} quick corners": _marked(rgb, quick),
    }
    sheet = _sheet(panels)
    if os.path.lexists(output) and _size_of(output) not in (sheet.size, (0, 0)):
        raise UsageError(f"{os.fspath(output)} exists, and `explain` did not draw it; name another output")
    with replacing(output) as temporary:
        sheet.save(temporary)
    return len(points if isinstance(method, CornerSettings) else quick)


def _marked(rgb: Array, points: Array) -> Array:
    marked = fit_within(rgb, _PANEL).copy()
    for point in (points * np.array(marked.shape[1::-1]) / FRAME).astype(int).tolist():
        cv2.circle(marked, point, 2, (255, 255, 255), -1)
        cv2.circle(marked, point, 1, (230, 0, 0), -1)
    return marked


def _size_of(file: Location) -> tuple[int, int] | None:
    """An image file's width and height, and zeros for an empty file."""
    with suppress(OSError):
        if not os.path.getsize(file):
            return 0, 0
        with Image.open(file) as image:
            return image.size
    return None


def _stretched(values: Array) -> Array:
    return np.asarray(255 * values / max(float(values.max()), 1e-6), np.uint8)


def _sheet(panels: dict[str, Array]) -> Image.Image:
    across, down = _PANEL + _GAP, _PANEL + _CAPTION + _GAP
    sheet = Image.new("RGB", (_COLUMNS * across + _GAP, -(-len(panels) // _COLUMNS) * down + _GAP), "white")
    for index, (caption, pixels) in enumerate(panels.items()):
        left, top = _GAP + index % _COLUMNS * across, _GAP + index // _COLUMNS * down
        ImageDraw.Draw(sheet).text((left, top), caption, "black", ImageFont.load_default(15))
        sheet.paste(Image.fromarray(fit_within(pixels, _PANEL)), (left, top + _CAPTION))
    return sheet
