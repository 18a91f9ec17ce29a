"""Write a small store with the installed release, and what that release answered, for later ones to open.

Run it once for each store format, from a checkout of the release: `python tests/support/stores/write.py OUT.tar.xz`.
"""

import json
import shutil
import sys
import tarfile
import unicodedata
from dataclasses import asdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import xxhash
from pictures import save, scene, write_scenes

from scenedex import Collection

WORK = Path("/tmp/scenedex-fixture")


def write(pictures, store):
    files = write_scenes(pictures, 18)
    shutil.copy(files[3], pictures / "boxes/twin.jpg")
    for seed, form in ((20, "NFC"), (23, "NFD")):
        save(scene(seed), pictures / form / unicodedata.normalize(form, "café") / f"{seed}.png")
    (pictures / "lines/broken.jpg").write_text("words")
    collection = Collection(store, workers=1)
    collection.ingest(pictures, labels="folders")
    for turn in range(34):  # Enough entries for a checkpoint.
        collection.label(files[0], f"turn {turn}", fit=False)
    collection.label(files[0], "lines", fit=False)
    collection.label(files[1], None, fit=False)
    collection.label(files[3], "lines", fit=False)
    collection.remove(files[2])
    collection.label(files[4], "blobs", fit=False)
    files[4].unlink()
    collection.ingest(pictures / "boxes", prune=True)
    images, query = collection.browse().images, save(scene(100), WORK / "query.png")
    return {
        "images": [asdict(image) for image in images],
        "thumbnails": [xxhash.xxh3_64_hexdigest(collection.thumbnail(image.id)) for image in images],
        "status": asdict(collection.status(failed=True)),
        "classify": asdict(collection.classify(query, top=3)[0]),
        "search": {
            method: asdict(collection.search(query, method=method)[0])
            for method in ("descriptor", "corners", "corner-pairs")
        },
    }


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    WORK.mkdir()
    try:
        (WORK / "answers.json").write_text(json.dumps(write(WORK / "pictures", WORK / "store")))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            for name in ("store", "answers.json", "query.png"):
                archive.add(WORK / name, name, filter=anonymous)
    finally:
        shutil.rmtree(WORK)
