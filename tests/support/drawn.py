"""Seeded pairs of files: drawn ones that must never pass for copies, and edits of a photo with their warps."""

import io
from functools import cache

import cv2
import numpy as np
import pillow_heif
from pictures import photo
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

pillow_heif.register_heif_opener()

SAME = np.array([[1.0, 0, 0], [0, 1, 0]])
_WORDS = "river stone lamp garden yellow window paper cloud seven market bridge quiet train orange field".split()
_font = cache(ImageFont.load_default)


def encode(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _scaled(image, scale, method=Image.LANCZOS):
    return image.resize((round(image.width * scale), round(image.height * scale)), method)


def _lines(rng, count):
    return [f"{_pick(rng, _WORDS)} {_pick(rng, _WORDS)} {rng.uniform(10, 999):.2f}" for _ in range(count)]


def _changed(rng, lines, change):
    """The lines with another `digit`, `word` or `content`."""
    if change == "content":
        return _lines(rng, len(lines))
    lines, row = list(lines), rng.integers(len(lines))
    line = lines[row]
    if change == "digit":
        lines[row] = line[:-1] + str((int(line[-1]) + rng.integers(1, 10)) % 10)
    else:
        word, rest = line.split(" ", 1)
        lines[row] = f"{_pick(rng, [other for other in _WORDS if other != word])} {rest}"
    return lines


def form(rng, change):
    width, size = _pick(rng, [(827, 11), (827, 16), (1240, 13), (1240, 20), (1654, 16)])
    ink, lines = _pick(rng, ["black", "black", "grey", (160, 160, 160)]), _lines(rng, rng.integers(4, 20))
    for each in (lines, _changed(rng, lines, change)):
        page = Image.new("RGB", (width, width * 1414 // 1000), "white")
        pen = ImageDraw.Draw(page)
        pen.rectangle((0, 0, width, 110), (30, 60, 120))
        pen.text((50, 30), "INVOICE", "white", _font(48))
        for row, line in enumerate(each):
            pen.rectangle((50, 200 + 45 * row, width - 50, 245 + 45 * row), outline="black")
            pen.text((60, 212 + 45 * row), line, ink, _font(size))
        yield page


def screenshot(rng, change):
    ground, card, ink = _pick(
        rng, [("#f4f5f8", "white", "black"), ("#f4f5f8", "white", "grey"), ("#111", "#222", "#999")]
    )
    size, lines = rng.integers(13, 28), _lines(rng, 5)
    for each in (lines, _changed(rng, lines, change)):
        screen = Image.new("RGB", (585, 1266), ground)
        pen = ImageDraw.Draw(screen)
        pen.rectangle((0, 0, 585, 150), (20, 110, 90))
        pen.text((30, 90), "Payment sent", "white", _font(32))
        pen.ellipse((232, 200, 352, 320), (40, 170, 90))
        for row, line in enumerate(each):
            pen.rounded_rectangle((25, 420 + 110 * row, 560, 515 + 110 * row), 14, card, (200, 200, 205))
            pen.text((45, 455 + 110 * row), line, ink, _font(int(size)))
        yield screen


def post(rng, change):
    """A screen that is mostly a photo, with small grey text under it."""
    picture, lines = photo(_pick(rng, ["china.jpg", "flower.jpg"])), _lines(rng, 4)
    size, height = int(rng.integers(12, 20)), int(rng.integers(600, 1000))
    for each in (lines, _changed(rng, lines, change)):
        screen = Image.new("RGB", (640, height), "white")
        screen.paste(picture, (0, 40))
        ImageDraw.Draw(screen).text((20, 485), "\n".join(each), "grey", _font(size))
        yield screen


def caption(rng, change):
    ground, lines = photo(_pick(rng, ["china.jpg", "flower.jpg"])), _lines(rng, 2)
    size, outline = int(rng.integers(18, 44)), int(rng.integers(1, 3))
    for each in (lines, _changed(rng, lines, change)):
        meme = ground.copy()
        for line, y in zip(each, (40, 390), strict=True):
            ImageDraw.Draw(meme).text((320, y), line, "white", _font(size), "mm", stroke_width=outline, stroke_fill=0)
        yield meme


def product(rng, change):
    """A shaded shirt in two colours. Their hues are at least a tenth of the circle apart."""
    hue, saturation, value = rng.integers(256), rng.integers(110, 256), rng.integers(120, 240)
    outline = np.array([[3, 2], [7, 2], [9, 4], [8, 5], [7, 4], [7, 9], [3, 9], [3, 4], [2, 5], [1, 4]]) * 50
    shade = Image.fromarray(rng.integers(0, 50, (9, 9), np.uint8)).resize((500, 500), Image.BICUBIC)
    mask, ground = Image.new("L", (500, 500)), _pick(rng, ["white", "#eee", "#dcd8d0"])
    ImageDraw.Draw(mask).polygon((250 + (outline - 250) * rng.uniform(0.4, 1)).ravel().tolist(), 255)
    for each in (hue, (hue + rng.integers(26, 230)) % 256):
        cloth = Image.new("HSV", mask.size, (int(each), int(saturation), int(value))).convert("RGB")
        cloth.paste("black", mask=shade)
        yield Image.composite(cloth, Image.new("RGB", mask.size, ground), mask)


def pairs(count, seed):
    """Yield (name, first file, second file). Both show the same frame, and neither is a copy of the other."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        draw = (form, screenshot, post, caption, product)[index % 5]
        change = "colour" if draw is product else ("digit", "word", "content")[index // 5 % 3]
        first, second = draw(rng, change)
        scale = _pick(rng, [1, 1, 1, 0.5, 0.75, 1.25])
        second = _scaled(second, scale, _pick(rng, [Image.LANCZOS, Image.BICUBIC, Image.BILINEAR]))
        formats = [_pick(rng, ["PNG", "JPEG", "WEBP"]) for _ in range(2)]
        qualities = [_pick(rng, [80, 90, 95]), _pick(rng, [40, 60, 75, 90])]
        files = [
            encode(image, format, quality=quality, method=0, compress_level=1)
            for image, format, quality in zip((first, second), formats, qualities, strict=True)
        ]
        yield f"{draw.__name__}-{change}-{index}-{formats[0]}-{formats[1]}{qualities[1]}-x{scale}", *files


def _saved(image, rng):
    return encode(image, quality=int(rng.integers(75, 99)))


def _resized(image, rng, least, most):
    scale, method = rng.uniform(least, most), rng.integers(9)
    if method < 6:
        return _scaled(image, scale, Image.Resampling(method))
    size = round(image.width * scale), round(image.height * scale)
    method = (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC)[method - 6]
    return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=method))


def _turned(image, rng):
    method, warp = _pick(
        rng,
        [
            (Image.FLIP_LEFT_RIGHT, [[-1, 0, 1], [0, 1, 0]]),
            (Image.ROTATE_90, [[0, 1, 0], [-1, 0, 1]]),
            (Image.ROTATE_180, [[-1, 0, 1], [0, -1, 1]]),
            (Image.ROTATE_270, [[0, -1, 1], [1, 0, 0]]),
            (Image.TRANSPOSE, [[0, 1, 0], [1, 0, 0]]),
        ],
    )
    return _saved(image.transpose(method), rng), np.array(warp, float)


def reframed(image, x, y, fill="black"):
    """With x and y pixels added on each side, or cut off if negative, and the warp to that."""
    framed = Image.new("RGB", (image.width + 2 * x, image.height + 2 * y), fill)
    framed.paste(image, (x, y))
    return framed, np.array([[image.width, 0, x], [0, image.height, y]]) / np.array(framed.size)[:, None]


def _padded(image, rng, scale=1):
    margin = int(rng.uniform(0.02, 0.2) * min(image.size))
    x, y = _pick(rng, [(margin, margin), (0, margin), (margin, 0)])
    framed, warp = reframed(image, x, y, _pick(rng, ["black", "white", "grey"]))
    return _saved(_scaled(framed, scale), rng), warp


def _trimmed(image, rng):
    trimmed, warp = reframed(image, *(-np.ceil(rng.uniform(0.004, 0.012) * np.array(image.size))).astype(int).tolist())
    return _saved(trimmed, rng), warp


def _written(image, rng, text, sizes, ink, outline=0):
    layer, size = Image.new("RGBA", image.size), max(int(rng.uniform(*sizes) * min(image.size)), 9)
    place = (rng.uniform(0.03, 0.4) * image.width, rng.uniform(0.05, 0.85) * image.height)
    if (
        ink[:3] == (255, 255, 255)
        and not outline
        and np.mean(image.crop((*place, place[0] + 5 * size, place[1] + size))) > 170
    ):
        ink = (0, 0, 0, ink[3])  # White would not show.
    ImageDraw.Draw(layer).text(place, text, ink, _font(size), stroke_width=outline, stroke_fill="black")
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def _banded(image, rng):
    image, top = image.copy(), rng.uniform(0.8, 0.9) * image.height
    ImageDraw.Draw(image).rectangle((0, top, rng.uniform(0.6, 1.2) * image.width, image.height), "black")
    ImageDraw.Draw(image).text((8, top + 2), "Summer 2019", "white", _font(max(image.height // 14, 9)))
    return image


def _dotted(image, rng):
    image, radius = image.copy(), max(min(image.size) / 120, 2)
    x, y = rng.uniform(0.2, 0.7, 2) * image.size
    for offset in (0, 8 * radius):
        ImageDraw.Draw(image).circle((x + offset, y), radius, (210, 30, 30))
    return image


def _curved(image, gains=(1, 1, 1), gamma=1):
    return image.point([min(round(255 * gain * (level / 255) ** gamma), 255) for gain in gains for level in range(256)])


def _factor(rng, least, most):
    return rng.uniform(least, most) ** _pick(rng, [-1, 1])


def _in_place(edit):
    return lambda image, rng: (_saved(edit(image, rng), rng), SAME)


def _converted(format, qualities=(60, 95), **options):
    return lambda image, rng: (encode(image, format, quality=int(rng.integers(*qualities)), **options), SAME)


_SHARPENERS = [ImageFilter.SHARPEN, ImageFilter.UnsharpMask(2, 150), ImageFilter.UnsharpMask(1.2, 100, 0)]

# Each takes an RGB image and a generator, and gives a file and the warp from the image to it.
COPIES = {
    "shrunk": _in_place(lambda image, rng: _resized(image, rng, 0.25, 0.9)),
    "enlarged": _in_place(lambda image, rng: _resized(image, rng, 1.15, 2.2)),
    "stretched": _in_place(lambda image, rng: image.resize((int(image.width * _factor(rng, 1.1, 1.5)), image.height))),
    "recompressed": _converted("JPEG", (25, 72)),
    "resaved-finer": _converted("JPEG", (94, 101)),
    "png": _converted("PNG", compress_level=1),
    "bmp": _converted("BMP"),
    "webp": _converted("WEBP", method=1),
    "avif": _converted("AVIF", (50, 90), speed=10, max_threads=1),
    "heic": _converted("HEIF", (40, 80), enc_params={"preset": "ultrafast", "x265:pools": "none"}),
    "gif": lambda image, rng: (encode(image, "GIF"), SAME),
    "turned": _turned,
    "padded": _padded,
    "padded-shrunk": lambda image, rng: _padded(image, rng, rng.uniform(0.5, 0.9)),
}
EDITS = {
    "watermarked": _in_place(lambda image, rng: _written(image, rng, "(c) Sample", (0.06, 0.14), (255, 255, 255, 180))),
    "faintly-marked": _in_place(lambda image, rng: _written(image, rng, "sample", (0.04, 0.07), (255, 255, 255, 64))),
    "dated": _in_place(lambda image, rng: _written(image, rng, "98 7 14", (0.03, 0.05), (255, 140, 0, 255))),
    "captioned": _in_place(lambda image, rng: _written(image, rng, "MONDAY AGAIN", (0.08, 0.13), (255,) * 4, 2)),
    "banded": _in_place(_banded),
    "dotted": _in_place(_dotted),
    "grey": _in_place(lambda image, rng: ImageOps.grayscale(image)),
    "brightness": _in_place(lambda image, rng: ImageEnhance.Brightness(image).enhance(_factor(rng, 1.04, 1.4))),
    "contrast": _in_place(lambda image, rng: ImageEnhance.Contrast(image).enhance(_factor(rng, 1.1, 1.4))),
    "gamma": _in_place(lambda image, rng: _curved(image, gamma=_factor(rng, 1.1, 1.5))),
    "saturation": _in_place(lambda image, rng: ImageEnhance.Color(image).enhance(_factor(rng, 1.3, 1.7))),
    "white-balance": _in_place(lambda image, rng: _curved(image, _factor(rng, 1.04, 1.15) ** np.array([1, 0, -1]))),
    "blurred": _in_place(lambda image, rng: image.filter(ImageFilter.GaussianBlur(rng.uniform(0.8, 3)))),
    "sharpened": _in_place(lambda image, rng: image.filter(_pick(rng, _SHARPENERS))),
    "trimmed": _trimmed,
}
