"""Seeded pictures that show no scene: blanks, noise and pages of text."""

import numpy as np
from drawn import form, screenshot
from PIL import Image, ImageDraw, ImageFont


def blank(rng):
    colour = ["black", "white", "grey", tuple(rng.integers(0, 256, 3).tolist())][rng.integers(4)]
    return Image.new("RGB", (320, 240), colour)


def noise(rng):
    shape = (*rng.integers(120, 700, 2), rng.choice([1, 3]))
    values = (
        rng.integers(0, 256, shape) if rng.integers(2) else rng.normal(rng.uniform(5, 200), rng.uniform(2, 60), shape)
    )
    return Image.fromarray(values.clip(0, 255).astype(np.uint8).squeeze()).convert("RGB")


def page(rng):
    kind = rng.integers(4)
    if kind < 2:
        return next((form, screenshot)[kind](rng, "word"))
    sheet, size = Image.new("RGB", (827, 1169), ("white", "#efe8d8")[kind - 2]), int(rng.integers(11, 30))
    letters = rng.choice(list("etaoinshrdlucm   "), (700 // size, 1400 // size))
    text = "\n".join(map("".join, letters))
    ImageDraw.Draw(sheet).text((60, 70), text, "black", ImageFont.load_default(size), spacing=size // 3)
    return sheet


def junk(count, seed):
    """`count` pictures of each kind, by name."""
    rng = np.random.default_rng(seed)
    return {f"{kind.__name__}-{number}": kind(rng) for kind in (blank, noise, page) for number in range(count)}
