"""Flaws to plant in photos, each at a random strength, and pictures that only look flawed."""

import cv2
import numpy as np
from edits import words
from PIL import Image, ImageDraw, ImageFont


def _with_noise(pixels, random, most=2.0):
    """A sensor adds its noise after the lens has blurred. Grey pictures stay grey."""
    noise = random.normal(0, random.uniform(0, most), pixels.shape[:2])[..., None]
    return Image.fromarray((pixels + noise).round().clip(0, 255).astype(np.uint8))


def _convolved(image, draw, random):
    """`draw` paints the kernel in a square of 8 times its size, around the centre that it is given."""
    side = max(image.size) // 12 | 1
    kernel = Image.new("L", (8 * side,) * 2)
    draw(ImageDraw.Draw(kernel), np.full(2, 4 * side - 0.5), 8 * max(image.size))
    weights = np.asarray(kernel.reduce(8), np.float32)
    return _with_noise(cv2.filter2D(np.asarray(image, np.float32), -1, weights / weights.sum()), random)


def defocused(image, random):
    """A disc with a radius of 0.6 to 2.5% of the long side, or a Gaussian as wide."""
    radius = random.uniform(0.006, 0.025)
    if random.random() < 0.5:
        return _with_noise(cv2.GaussianBlur(np.asarray(image, np.float32), None, radius * max(image.size) / 2), random)
    return _convolved(image, lambda pen, at, side: pen.circle(at.tolist(), radius * side, 255), random)


def shaken(image, random):
    """A line at any angle, of 2 to 7% of the long side."""
    angle = random.uniform(0, np.pi)
    half = random.uniform(0.02, 0.07) / 2 * np.array([np.cos(angle), np.sin(angle)])
    return _convolved(image, lambda pen, at, side: pen.line([*at - half * side, *at + half * side], 255, 8), random)


def underexposed(image, random):
    """Levels at 8 to 35%, or at a half and bent down by a gamma of 1.6 to 2.5."""
    pixels = np.asarray(image, np.float32)
    if random.random() < 0.75:
        return _with_noise(pixels * random.uniform(0.08, 0.35), random)
    return _with_noise(128 * (pixels / 255) ** random.uniform(1.6, 2.5), random)


def overexposed(image, random):
    """Levels at 2.2 to 4 times, raised by 100 to 170, or washed out to 20 to 40% of their distance from white."""
    pixels, way = np.asarray(image, np.float32), random.random()
    if way < 0.6:
        return _with_noise(pixels * random.uniform(2.2, 4), random)
    if way < 0.8:
        return _with_noise(pixels + random.uniform(100, 170), random)
    return _with_noise(255 - (255 - pixels) * random.uniform(0.2, 0.4), random)


def blanked(image, random):
    """Black, white, a grey or a colour, with noise."""
    colour = [np.zeros(3), np.full(3, 255), np.full(3, random.uniform(0, 255)), random.uniform(0, 255, 3)]
    return _with_noise(np.broadcast_to(colour[random.integers(4)], (image.height, image.width, 3)), random, 4)


# Each flaw, with the issue that it should get.
FLAWS = {
    "defocus": (defocused, "blurry"),
    "shake": (shaken, "blurry"),
    "underexposure": (underexposed, "dark"),
    "overexposure": (overexposed, "bright"),
    "blank": (blanked, "blank"),
}


def foggy(image, random):
    return _with_noise(200 + (np.asarray(image, np.float32) - 200) * random.uniform(0.15, 0.4), random, 1)


def sky(image, random):
    """Soft clouds on a gradient."""
    octaves = (
        cv2.resize(random.normal(size=(n, n)), image.size, interpolation=cv2.INTER_CUBIC) / n
        for n in 3 * 2 ** np.arange(4)
    )
    cover = (0.3 + 0.7 * sum(octaves) + np.linspace(0, 0.3, image.height)[:, None]).clip(0, 1)[..., None]
    return _with_noise(cover * 235 + (1 - cover) * np.array([90, 140, 215]), random, 1)


def _subject(image, random, least, most):
    """A mask of an ellipse near the centre, that spans between these shares of each side."""
    centre, half = random.uniform(0.4, 0.6, 2) * image.size, random.uniform(least, most) / 2 * np.array(image.size)
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).ellipse([*centre - half, *centre + half], 255)
    return mask


def on_soft_background(image, random):
    return Image.composite(image, defocused(image, random), _subject(image, random, 0.3, 0.5))


def on_white(image, random):
    return Image.composite(image, Image.new("RGB", image.size, "white"), _subject(image, random, 0.3, 0.75))


def page(image, random):
    """Lines of text on paper, of any size and ink."""
    paper, size = int(random.uniform(235, 275)), int(random.integers(11, 24))
    sheet = Image.new("RGB", (827, 1169), (min(paper, 255),) * 3)
    text = "\n".join(words(random, 110 // size * 2) for _ in range(int(random.uniform(100, 800)) // size))
    ImageDraw.Draw(sheet).text((70, 80), text, (int(random.uniform(0, 90)),) * 3, ImageFont.load_default(size))
    return sheet


LOOKALIKES = {
    "fog": foggy,
    "sky": sky,
    "soft background": on_soft_background,
    "product on white": on_white,
    "page of text": page,
}
