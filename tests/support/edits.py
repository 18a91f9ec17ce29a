"""Edited copies of a picture, and other shots that must not pass for copies."""

import io

import numpy as np
from pictures import scene
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps


def jpeg(image, quality=90):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def cropped(image, left, top, right, bottom):
    width, height = image.size
    return image.crop((int(left * width), int(top * height), int(right * width), int(bottom * height)))


def watermarked(image, place=(0.08, 0.8), size=0.11, opacity=200, outline=0):
    layer = Image.new("RGBA", image.size)
    ImageDraw.Draw(layer).text(
        (place[0] * image.width, place[1] * image.height),
        "(c) Sample 2027",
        fill=(255, 255, 255, opacity),
        font=ImageFont.load_default(int(size * min(image.size))),
        stroke_width=outline,
        stroke_fill="black",
    )
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def banded(image):
    image = image.copy()
    ImageDraw.Draw(image).rectangle((0, 0.88 * image.height, 0.6 * image.width, image.height), fill="black")
    return watermarked(image, (0.02, 0.89), 0.07, 255)


def converted(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def scaled(image, across, down=None, filter=Image.BICUBIC):
    return image.resize((round(image.width * across), round(image.height * (down or across))), filter)


def part(image, area, random):
    width = min(np.sqrt(area) * random.uniform(0.85, 1.15), 1)
    size = np.array([width, min(area / width, 1)])
    corner = random.uniform(0, 1 - size)
    return cropped(image, *corner, *(corner + size))


def words(random, count):
    pool = "when the bus is early and you are not monday again send more coffee one episode said nobody".split()
    return " ".join(random.choice(pool, count))


def with_caption_bar(image, random):
    bar, dark = round(image.height * random.uniform(0.15, 0.3)), random.random() < 0.5
    meme = Image.new("RGB", (image.width, image.height + bar), "black" if dark else "white")
    meme.paste(image, (0, 0 if dark else bar))
    centre = image.width / 2, bar / 2 + image.height * dark
    font = ImageFont.load_default(0.4 * bar)
    ImageDraw.Draw(meme).text(centre, words(random, 4).upper(), "white" if dark else "black", font, "mm")
    return meme


def in_screenshot(image, random):
    """A post on a phone, with a bar of icons at each end."""
    paper, ink = ("#15202b", "#e7e9ea") if random.random() < 0.5 else ("#ffffff", "#0f1419")
    screen = Image.new("RGB", (750, 1624), paper)
    pen, picture = ImageDraw.Draw(screen), ImageOps.contain(image, (int(random.integers(620, 751)), 900))
    top = int(random.integers(260, 480))
    screen.paste(picture, ((750 - picture.width) // 2, top))
    for y in (*range(130, top - 50, 48), *range(top + picture.height + 40, 1450, 64)):
        pen.text((40, y), words(random, int(random.integers(3, 8))), ink, ImageFont.load_default(32))
    for x in range(70, 750, 140):
        pen.ellipse((x, 1530, x + 50, 1580), outline=ink, width=5)
        pen.rectangle((x, 30, x + 40, 55), ink)
    return screen


def as_inset(image, random):
    """On a page of drawn shapes, at two fifths to three fifths of its width."""
    page = scene(int(random.integers(10**6)), size=(900, 700))
    picture = ImageOps.contain(image, (int(random.integers(360, 540)),) * 2)
    page.paste(picture, (int(random.integers(900 - picture.width)), int(random.integers(700 - picture.height))))
    return page


def toned(image, random):
    if random.random() < 0.3:
        return ImageOps.colorize(image.convert("L"), "#20100a", "#fff0d0")
    curves = [255 * (np.arange(256) / 255) ** gamma for gamma in random.uniform(0.6, 1.6) * random.uniform(0.9, 1.1, 3)]
    return ImageEnhance.Contrast(image.point(np.concatenate(curves).round().tolist())).enhance(random.uniform(0.8, 1.3))


# Each edit takes an RGB image and a random generator, and gives a file's bytes.
COPIES = {
    "resized": lambda image, random: jpeg(
        scaled(image, random.uniform(0.4, 0.9), filter=int(random.integers(1, 6))), 85
    ),
    "enlarged": lambda image, random: jpeg(scaled(image, random.uniform(1.2, 2)), 85),
    "recompressed": lambda image, random: jpeg(image, int(random.integers(30, 80))),
    "converted": lambda image, random: converted(image, random.choice(["PNG", "WEBP", "AVIF", "TIFF"])),
}
LIGHT_EDITS = {
    "brightened": lambda image, random: jpeg(ImageEnhance.Brightness(image).enhance(random.uniform(1.15, 1.35))),
    "cropped": lambda image, random: jpeg(part(image, random.uniform(0.7, 0.92), random)),
    "watermarked": lambda image, random: jpeg(watermarked(image, random.uniform(0.05, (0.3, 0.85)), 0.1, 170)),
    "captioned": lambda image, _: jpeg(banded(image)),
    "grey": lambda image, _: jpeg(image.convert("L")),
}
WHOLE_EDITS = {
    "mirrored": lambda image, _: jpeg(ImageOps.mirror(image), 85),
    "turned": lambda image, random: jpeg(image.rotate(90 * random.integers(1, 4), expand=True), 85),
    "framed": lambda image, random: jpeg(
        ImageOps.expand(image, round(image.width * random.uniform(0.02, 0.1)), random.choice(["white", "#603010"])), 85
    ),
    "letterboxed": lambda image, random: jpeg(
        ImageOps.pad(image, [(480, 360), (640, 360), (450, 800)][random.integers(3)]), 85
    ),
    "stretched": lambda image, random: jpeg(scaled(image, 1, random.choice([0.67, 0.75, 0.85, 1.2, 1.5])), 85),
    "toned": lambda image, random: jpeg(toned(image, random), 85),
}
PARTIAL_EDITS = {
    "tilted": lambda image, random: jpeg(
        image.rotate(random.choice([-1, 1]) * random.uniform(2, 10), Image.BILINEAR), 85
    ),
    "half": lambda image, random: jpeg(part(image, 0.5, random), 85),
    "quarter": lambda image, random: jpeg(part(image, 0.25, random), 85),
    "caption-bar": lambda image, random: jpeg(with_caption_bar(image, random), 85),
    "screenshot": lambda image, random: jpeg(in_screenshot(image, random), 85),
    "inset": lambda image, random: jpeg(as_inset(image, random), 85),
}
# Photos on which edits are harder to find.
CONDITIONS = {
    "ordinary": lambda image: image,
    "small": lambda image: ImageOps.contain(image, (128, 128)),
    "dim": lambda image: ImageEnhance.Brightness(image).enhance(0.3),
    "soft": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 150)),
}


def with_subject(image, x):
    image = image.copy()
    box = np.array([x, 0.45, x + 0.12, 0.7]) * np.tile(image.size, 2)
    ImageDraw.Draw(image).ellipse(box.tolist(), fill=(20, 10, 60) if np.mean(image) > 100 else (240, 230, 200))
    return image


BURSTS = {
    "shifted": lambda image: (cropped(image, 0, 0, 0.94, 0.94), cropped(image, 0.025, 0.01, 0.965, 0.95)),
    "barely-shifted": lambda image: (cropped(image, 0, 0, 0.94, 0.94), cropped(image, 0.01, 0, 0.95, 0.94)),
    "turned": lambda image: (
        cropped(image, 0.05, 0.05, 0.95, 0.95),
        cropped(image.rotate(1.5, Image.BICUBIC), 0.05, 0.05, 0.95, 0.95),
    ),
    "subject-moved": lambda image: (with_subject(image, 0.4), with_subject(image, 0.46)),
}
