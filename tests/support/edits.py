"""Edited copies of a picture, and other shots that must not pass for copies."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont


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


COPIES = {
    "halved": lambda image: jpeg(image.resize((image.width // 2, image.height // 2), Image.LANCZOS)),
    "recompressed": lambda image: jpeg(image, 30),
    "brightened": lambda image: jpeg(ImageEnhance.Brightness(image).enhance(1.3)),
    "cropped": lambda image: jpeg(cropped(image, 0.05, 0.05, 0.95, 0.95)),
    "cropped-corner": lambda image: jpeg(cropped(image, 0.1, 0.1, 1, 1)),
    "watermarked": lambda image: jpeg(watermarked(image)),
    "watermarked-middle": lambda image: jpeg(watermarked(image, (0.1, 0.45), 0.13, 255, 1)),
    "captioned": lambda image: jpeg(banded(image)),
    "grey": lambda image: jpeg(image.convert("L")),
}


def with_subject(image, x):
    image = image.copy()
    box = np.array([x, 0.45, x + 0.12, 0.7]) * np.tile(image.size, 2)
    ImageDraw.Draw(image).ellipse(box.tolist(), fill=(20, 10, 60) if np.mean(image) > 100 else (240, 230, 200))
    return image


BURSTS = {
    "shifted": lambda image: (cropped(image, 0, 0, 0.94, 0.94), cropped(image, 0.025, 0.01, 0.965, 0.95)),
    "turned": lambda image: (
        cropped(image, 0.05, 0.05, 0.95, 0.95),
        cropped(image.rotate(1.5, Image.BICUBIC), 0.05, 0.05, 0.95, 0.95),
    ),
    "subject-moved": lambda image: (with_subject(image, 0.4), with_subject(image, 0.46)),
}
