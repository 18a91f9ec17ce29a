"""Splits with planted copies, exports in torchvision and `datasets`, and shards that their own libraries wrote."""

import os
import secrets
import shutil
from collections import Counter

import numpy as np
from edits import LIGHT_EDITS, WHOLE_EDITS, jpeg, part
from fixtures import files
from measuring import cluster, command, report
from PIL import Image

from scenedex import Collection

_SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
_ROUNDS = 3


def measure(given, scratch):
    os.environ.update(HF_HOME=str(scratch / "hub"), HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
    collection = _split(given, scratch)
    _export(collection, scratch)
    _shards(given, scratch)


def worst_share(labels):
    return 100 * max(
        abs(each[name] / sum(each.values()) - share) for each in labels.values() for name, share in _SHARES.items()
    )


def _split(given, scratch):
    """Every fifth Corel photo gets an edited copy and two crops, in its own class."""
    source, random = shutil.copytree(given.corel, scratch / "planted"), np.random.default_rng(2027)
    edits, planted = list((LIGHT_EDITS | WHOLE_EDITS).values()), {}
    for number, file in enumerate(files(source)[::5]):
        photo = Image.open(file).convert("RGB")
        made = [edits[number % len(edits)](photo, random), *(jpeg(part(photo, area, random)) for area in (0.5, 0.7))]
        for index, data in enumerate(made):
            (path := file.with_name(f"{file.stem}-{index}.jpg")).write_bytes(data)
            planted[str(path)] = str(file)
    collection = Collection(scratch / "store")
    collection.ingest(source, labels="folders", fit=False)
    for seed in range(3):
        labels = collection.split(seed=seed).labels
        sides = {image.path: image.split for image in collection.list()}
        report(f"seed {seed}: a class's share of a split, at worst off by", worst_share(labels), "points", most=2)
        parted = sum(sides[copy] != sides[original] for copy, original in planted.items())
        report(f"planted copies and crops parted from their source, of {len(planted)}", parted, most=0)
    return collection


def _export(collection, scratch):
    from datasets import load_dataset
    from torchvision.datasets import ImageFolder

    expected = Counter((image.split, image.label) for image in collection.list())
    for link in (False, True):
        collection.export("folders", out := scratch / f"export-{link}", link=link)
        folders = {name: ImageFolder(out / name) for name in _SHARES}
        seen = Counter((name, each.classes[label]) for name, each in folders.items() for _, label in each)
        report(f"torchvision, link={link}: images miscounted", ((seen - expected) + (expected - seen)).total(), most=0)
        seen = Counter(
            (name.replace("validation", "val"), each.features["label"].int2str(row["label"]))
            for name, each in load_dataset("imagefolder", data_dir=str(out)).items()
            for row in each
        )
        report(f"datasets, link={link}: images miscounted", ((seen - expected) + (expected - seen)).total(), most=0)


def _shards(given, scratch):
    photos = files(given.scenes)
    sources = {"folder": given.scenes} | {form: write(photos, scratch / form) for form, write in _WRITERS.items()}
    with cluster(scratch) as (redis, _, _):
        for executor, options in (("pool", ()), ("queue", ("--broker", redis.url))):
            taken = {form: [] for form in sources}
            for form in [*sources] * _ROUNDS:
                store = f"s3://bench/{secrets.token_hex(4)}" if options else scratch / secrets.token_hex(4)
                ran = command("ingest", sources[form], "--labels", "folders", "--no-fit", "--store", store, *options)
                assert sorted(ran.answer["labels"].values()) == sorted(Counter(each.parent for each in photos).values())
                taken[form].append(ran.seconds)
            for form in _WRITERS:
                report(
                    f"{form}, {executor}: speed beside the folder",
                    min(taken["folder"]) / min(taken[form]),
                    "x",
                    least=0.9,
                )
    # Large photos with other last bytes, so that a file outgrows any buffer.
    [large, *_] = (file.read_bytes() for file in files(given.camera) if file.stat().st_size > 2**20)
    for form, write in _WRITERS.items():
        peaks = []
        for count in (2**28 // len(large), 10 * 2**28 // len(large)):
            source = write(photos[:count], scratch / "large", lambda file: large + os.fsencode(file))
            peaks.append(command("ingest", source, "--no-fit", "--store", scratch / secrets.token_hex(4)).peak)
            shutil.rmtree(source)
        report(
            f"{form}: peak memory for 2.7 GB, beside {peaks[0]:.2f} GB for a tenth", peaks[1] / peaks[0], "x", most=1.5
        )


def _parquet(photos, folder, read=lambda file: file.read_bytes()):
    from datasets import ClassLabel, Dataset, Features
    from datasets import Image as ImageColumn

    features = Features(image=ImageColumn(), label=ClassLabel(names=sorted({file.parent.name for file in photos})))
    rows = lambda: ({"image": {"bytes": read(file), "path": file.name}, "label": file.parent.name} for file in photos)  # noqa: E731
    folder.mkdir()
    Dataset.from_generator(rows, features, writer_batch_size=100).to_parquet(folder / "train-00000-of-00001.parquet")
    return folder


def _webdataset(photos, folder, read=lambda file: file.read_bytes()):
    from webdataset import ShardWriter

    names = sorted({file.parent.name for file in photos})
    folder.mkdir()
    with ShardWriter(str(folder / "shard-%06d.tar"), verbose=0) as writer:
        for number, file in enumerate(photos):
            writer.write({"__key__": f"{number:06}", "jpg": read(file), "cls": names.index(file.parent.name)})
    return folder


_WRITERS = {"Parquet": _parquet, "WebDataset": _webdataset}
