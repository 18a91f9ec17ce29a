"""Images and stores that several sections use. Each is made once in the work folder."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from edits import cropped, jpeg
from PIL import Image, ImageChops, ImageFilter

from scenedex import Collection


def files(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


def store_of(given, folder):
    store = given.work / f"{folder.name}-store"
    Collection(store).ingest(folder, labels="folders")
    return store


def copy_of(store, scratch):
    """A store to change. Objects are never overwritten, so links will do."""
    return shutil.copytree(store, scratch / f"copy-{len(list(scratch.iterdir()))}", copy_function=os.link)


def crops(given, count=100_000):
    """Distinct crops of both sets' images, in ten parts of class folders."""
    folder, originals = given.work / "crops", files(given.scenes) + files(given.corel)

    def write(index):
        with Image.open(originals[index]) as image:
            for number in range(index, count, len(originals)):
                generator = np.random.default_rng(number)
                size = generator.uniform(0.55, 0.95, 2)
                corner = generator.uniform(0, 1 - size)
                file = folder / str(generator.integers(10)) / originals[index].parent.name / f"{number}.jpg"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(jpeg(cropped(image, *corner, *(corner + size)), 80 + number // len(originals)))

    if not folder.exists():
        with ThreadPoolExecutor() as threads:
            list(threads.map(write, range(len(originals))))
    return folder


def camera_photos(given, count=114):
    """Distinct photos with a camera's size, fine detail and bytes. Every 19th also has a copy at half its size."""
    folder, photos = given.work / "camera", files(given.corel)
    if not folder.exists():
        folder.mkdir()
        shots = [Image.open(file) for file in files(given.camera) if file.stat().st_size > 2**20]
        details = [ImageChops.subtract(shot, shot.filter(ImageFilter.BoxBlur(4)), offset=128) for shot in shots]
        for number, file in enumerate(photos[:: len(photos) // count][:count]):
            detail, shot = details[number % len(shots)], shots[number % len(shots)]
            photo = ImageChops.add(Image.open(file).resize(detail.size), detail, offset=-128)
            photo.save(folder / f"{number}.jpg", qtables=shot.quantization, subsampling="4:2:2")
            if number % 19 == 0:
                photo.reduce(2).save(folder / f"{number}-sent.jpg", quality=85)
    return folder


def fresh_queries(given, count=200):
    """Photos as bytes that no collection holds, so that their features have to be computed."""
    photos = files(given.corel)
    return [file.read_bytes() + b"\0" for file in photos[:: len(photos) // count or 1]]
