"""Pictures for tests: made-up scenes of three kinds, and crops of the photos that scikit-learn ships."""

from functools import cache

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageDraw
from sklearn.datasets import load_sample_image

KINDS = ("blobs", "boxes", "lines")

pillow_heif.register_heif_opener(thumbnails=False)


def scene(seed, kind=None, size=(192, 144)):
    kind, generator = kind or KINDS[seed % 3], np.random.default_rng(seed)
    image = Image.fromarray(generator.integers(40, 220, (3, 4, 3), np.uint8)).resize(size, Image.BICUBIC)
    pen = ImageDraw.Draw(image)
    for _ in range(40):
        corner, colour = generator.uniform(-0.1, 1, 2) * size, tuple(generator.integers(0, 256, 3).tolist())
        box = np.r_[corner, corner + generator.uniform(0.05, 0.25, 2) * size].tolist()
        if kind == "lines":
            pen.line(box, colour, 2)
        else:
            (pen.ellipse if kind == "blobs" else pen.rectangle)(box, colour)
    return image


@cache
def photo(name="china.jpg"):
    return Image.fromarray(load_sample_image(name))


def with_exif(taken, make="", model=""):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = make, model
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    return exif


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def write_scenes(folder, count, first=0):
    """Scenes in a folder for each kind."""
    return [save(scene(seed), folder / KINDS[seed % 3] / f"{seed}.jpg") for seed in range(first, first + count)]
