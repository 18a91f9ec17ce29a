"""Drawn landscapes of four kinds, for the demo. No two seeds give the same one."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

_WIDTH, _HEIGHT = 480, 320
_GRAIN = 5  # Grey levels, as a camera's sensor adds.


class _Canvas:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        top, bottom = self.near(90, 140, 210, spread=35), self.near(215, 215, 220, spread=25)
        sky = np.linspace(top, bottom, _HEIGHT)[:, None].repeat(_WIDTH, axis=1)
        self.image = Image.fromarray(sky.astype(np.uint8))
        self.draw = ImageDraw.Draw(self.image)
        self.draw.circle((self.between(0, _WIDTH), self.between(20, 70)), self.between(12, 26), (255, 240, 190))

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def near(self, *colour: int, spread: int = 18) -> tuple[int, ...]:
        shift = self.random.integers(-spread, spread + 1) + self.random.integers(-8, 9, 3)
        return tuple((np.array(colour) + shift).clip(0, 255).tolist())

    def ground(self, level: float, roughness: float, colour: tuple[int, ...], points: int = 24) -> None:
        heights = level + self.random.normal(0, roughness, points)
        edge = zip(np.linspace(0, _WIDTH, points).tolist(), heights.tolist(), strict=True)
        self.draw.polygon([(0, _HEIGHT), *edge, (_WIDTH, _HEIGHT)], colour)


def _beach(canvas: _Canvas) -> None:
    horizon = canvas.between(100, 170)
    canvas.ground(horizon, 0, canvas.near(30, 110, 160))
    for _ in range(60):
        x, y = canvas.between(0, _WIDTH), canvas.between(horizon, _HEIGHT)
        canvas.draw.line((x, y, x + canvas.between(8, 40), y), canvas.near(200, 225, 235))
    canvas.ground(shore := horizon + canvas.between(60, 100), 4, canvas.near(225, 200, 145))
    for _ in range(5):
        x, y = canvas.between(0, _WIDTH), canvas.between(shore, _HEIGHT)
        canvas.draw.line((x, y, x, y - 34), (90, 70, 50), 2)
        canvas.draw.pieslice((x - 26, y - 48, x + 26, y - 16), 180, 360, canvas.near(200, 60, 60, spread=50))


def _forest(canvas: _Canvas) -> None:
    canvas.ground(level := canvas.between(110, 160), 6, canvas.near(75, 120, 60))
    for y in np.sort(canvas.random.uniform(level, _HEIGHT + 20, 70)).tolist():
        x, height = canvas.between(0, _WIDTH), y * canvas.between(0.3, 0.55)
        canvas.draw.line((x, y, x, y - height / 2), canvas.near(80, 55, 35), 4)
        crown = [(x, y - height), (x - height / 4, y - height / 6), (x + height / 4, y - height / 6)]
        canvas.draw.polygon(crown, canvas.near(35, 95, 45, spread=28))


def _city(canvas: _Canvas) -> None:
    for _ in range(16):
        left, top, width = int(canvas.between(-30, _WIDTH)), int(canvas.between(50, 220)), int(canvas.between(35, 80))
        canvas.draw.rectangle((left, top, left + width, _HEIGHT), canvas.near(110, 110, 120, spread=50))
        for y in range(top + 6, _HEIGHT, int(canvas.between(11, 18))):
            for x in range(left + 5, left + width - 8, 11):
                canvas.draw.rectangle((x, y, x + 5, y + 6), canvas.near(170, 165, 130, spread=85))


def _mountains(canvas: _Canvas) -> None:
    for level, roughness, colour in ((110, 32, (225, 230, 240)), (170, 28, (120, 125, 145)), (225, 18, (85, 85, 95))):
        canvas.ground(level + canvas.between(-20, 20), roughness, canvas.near(*colour), int(canvas.between(9, 22)))
    canvas.ground(canvas.between(265, 300), 6, canvas.near(100, 125, 75))


KINDS: dict[str, Callable[[_Canvas], None]] = {
    "beach": _beach,
    "city": _city,
    "forest": _forest,
    "mountains": _mountains,
}


def landscape(kind: str, seed: int) -> Image.Image:
    KINDS[kind](canvas := _Canvas(seed))
    pixels = np.asarray(canvas.image) + canvas.random.normal(0, _GRAIN, (_HEIGHT, _WIDTH, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
