"""Each format's ingest beside pHash, and whether a HEIC's thumbnail gives the answers that its picture gives.

The HEICs are made as a phone lays them out. Each is there twice: with a thumbnail as soft as an iPhone's, and with
libheif's, which skips pixels. Real ones in `formats/heic`, beside the camera folder, are added.
"""

import io

import imagecodecs
import imagehash
import numpy as np
from fixtures import copy_of, files, store_of
from heic import heic, soft_thumbnail, with_thumbnail
from measuring import one_core, report, seconds
from PIL import Image, ImageEnhance, ImageFilter
from sections.peers import best, timed_ingest

from scenedex import Collection
from scenedex_workers.extract.measures import measure_pixels
from scenedex_workers.extract.views import Views
from scenedex_workers.media.boxes import box
from scenedex_workers.media.decoding import decode

BLURRY = 0.5  # The audit's limit of sharpness.
# For each row, the picture's width and how Pillow saves it.
OTHERS = {
    "baseline JPEG": (4032, {"format": "JPEG", "quality": 92}),
    "Display P3 JPEG": (4032, {"format": "JPEG", "quality": 92, "icc_profile": imagecodecs.cms_profile("displayp3")}),
    "Adobe RGB JPEG": (4032, {"format": "JPEG", "quality": 92, "icc_profile": imagecodecs.cms_profile("adobergb")}),
    "progressive JPEG": (4032, {"format": "JPEG", "quality": 92, "progressive": True}),
    "WebP": (2016, {"format": "WEBP", "method": 2}),
    "PNG": (2016, {"format": "PNG"}),
    "AVIF without tiles": (2016, {"format": "AVIF", "speed": 10}),
}


def large(folder):
    return [file for file in files(folder) if file.stat().st_size > 2**20]


def shaped(file, long_side):
    image = Image.fromarray(decode(file.read_bytes(), most_pixels=10**8).rgb)
    size = long_side, long_side * 3 // 4
    return image.resize(size if image.width > image.height else size[::-1], Image.BICUBIC)


def made(given, name, pictures):
    """Both HEICs of each picture. They are slow to encode, and so are kept."""
    folder = given.work / name
    if not folder.exists():
        (unfinished := given.work / f"{name}-unfinished").mkdir(exist_ok=True)
        for number, picture in enumerate(pictures):
            data = heic(picture)
            (unfinished / f"{number}-skipping.heic").write_bytes(data)
            (unfinished / f"{number}-soft.heic").write_bytes(with_thumbnail(data, soft_thumbnail(picture)))
        unfinished.rename(folder)
    return [file.read_bytes() for file in files(folder)]


def real(given):
    return large(given.camera.parent / "formats/heic")


def phone_photos(given):
    return made(given, "heic-large", (shaped(file, 4032) for file in large(given.camera) + real(given)))


def speed(scratch, name, contents, count, least=None):
    """A whole ingest, fit included, of `count` files that repeat these. pHash is timed on each content once a round."""
    (folder := scratch / name).mkdir()
    repeats = count // len(contents)
    for number, data in enumerate(contents * repeats):
        (folder / f"{number}.jpg").write_bytes(data + box(b"free", bytes(number)))
    with one_core():
        ours, theirs = best(
            lambda: timed_ingest(scratch, folder) / repeats,
            lambda: seconds(lambda: [imagehash.phash(Image.open(io.BytesIO(data))) for data in contents]),
        )
    report(f"{name}: ingest, one core", 1000 * ours / len(contents), "ms each")
    report(f"{name}: speed beside pHash", theirs / ours, "x", least=least)


def heic_speed(given, scratch):
    speed(scratch, "12-megapixel HEIC", phone_photos(given), 120, least=15)
    if real(given):
        speed(scratch, "real HEIC", [file.read_bytes() for file in real(given)], 120, least=15)


def other_speeds(given, scratch, names=OTHERS):
    for name in names:
        contents = []
        for file in large(given.camera):
            shaped(file, OTHERS[name][0]).save(saved := io.BytesIO(), **OTHERS[name][1])
            contents.append(saved.getvalue())
        speed(scratch, name, contents, 40)


def agreement(given, scratch):
    """The collection has each photo as it was before it became a HEIC, so the second result is another photo."""
    collection = Collection(copy_of(store_of(given, given.corel), scratch))
    collection.ingest(given.camera)
    for number, file in enumerate(real(given)):
        shaped(file, 1024).save(scratch / f"{number}.png")
        collection.ingest(scratch / f"{number}.png")
    contents = made(given, "heic-small", (shaped(file, 1024) for file in files(given.corel)[::5]))
    contents += phone_photos(given) + [file.read_bytes() for file in real(given)]
    used, same = [], []
    for data in contents:
        picture = decode(data)
        used.append(picture.in_detail is not None)
        Image.fromarray(Views(picture.rgb, picture.in_detail).detailed).save(whole := io.BytesIO(), "BMP")
        ours, theirs = (
            [match.id for match in collection.search(each, k=2)[0].results] for each in (data, whole.getvalue())
        )
        same.append(np.equal(ours, theirs))
    report(f"HEICs read from their thumbnail, of {len(contents)}", 100 * np.mean(used), "%")
    report("the same top result as a full decode", 100 * np.mean(same, axis=0)[0], "%", least=99)
    report("the same second result", 100 * np.mean(same, axis=0)[1], "%")


def sharpness(given):
    photos = (shaped(file, 1024) for file in files(given.corel)[2::10])
    softened = (photo.filter(ImageFilter.GaussianBlur(number % 10 * 0.7)) for number, photo in enumerate(photos))
    pairs = []
    for data in made(given, "heic-softened", softened):
        picture = decode(data)
        both = picture.rgb, Views(picture.rgb, picture.in_detail).detailed
        pairs.append([measure_pixels(Views(rgb))["sharpness"] or 1 for rgb in both])
    ours, true = np.array(pairs).T
    report("sharp to blurred HEICs: mean error of sharpness", abs(ours - true).mean())
    report(f"called blurry in error, of {(true >= BLURRY).sum()}", ((ours < BLURRY) & (true >= BLURRY)).sum(), most=0)
    report(f"blurry and missed, of {(true < BLURRY).sum()}", ((ours >= BLURRY) & (true < BLURRY)).sum(), most=0)


def stale(given):
    """How often a thumbnail from before an edit is found out. A tile is an eighth of the long side."""
    generator = np.random.default_rng(0)

    def covered(photo, side):
        left, top = (int(generator.integers(length - side)) for length in photo.size)
        photo = photo.copy()
        photo.paste("black", (left, top, left + side, top + side))
        return photo

    edits = {
        "3% cropped": lambda photo: photo.crop((0, 0, 0.97 * photo.width, 0.97 * photo.height)).resize(photo.size),
        "10% brighter": lambda photo: ImageEnhance.Brightness(photo).enhance(1.1),
        "a box two tiles wide": lambda photo: covered(photo, 256),
        "a box one tile wide": lambda photo: covered(photo, 128),
    }
    photos = [shaped(file, 1024) for file in files(given.corel)[1::34]]
    for name, edit in edits.items():
        found = [not decode(with_thumbnail(heic(edit(photo)), soft_thumbnail(photo))).in_detail for photo in photos]
        report(f"stale thumbnails found: {name}", 100 * np.mean(found), "%")


def measure(given, scratch):
    heic_speed(given, scratch)
    agreement(given, scratch)
    sharpness(given)
    stale(given)
    other_speeds(given, scratch)
