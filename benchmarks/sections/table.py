"""The first paper's protocol and its ablation, on any folder of class folders."""

import shutil

from fixtures import files, store_of
from measuring import report

from scenedex import Collection
from scenedex_storage.catalog.entry import content_hash

# These classes of 15-scene are the 8-scene set in grey.
OUTDOOR = {"coast", "forest", "highway", "insidecity", "mountain", "opencountry", "street", "tallbuilding"}


def evaluated(given, collection, features, note="", *, train=None, least=None):
    result = collection.evaluate_classify(
        features=features,
        train_per_class=train or given.train_per_class,
        test_per_class=given.test_per_class,
        seed=2027,
    )
    name = f"{features}, {note or f'{result.dimensions} dimensions'}: mean per-class accuracy"
    report(name, 100 * result.mean_class_accuracy, "%", least=least)
    return result


def collection_of(chosen, folder):
    for file in chosen:
        (folder / "images" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / "images" / file.parent.name / file.name)
    collection = Collection(folder / "store")
    collection.ingest(folder / "images", labels="folders", features="paper", fit=False)
    return collection


def measure(given, scratch):
    collection = Collection(store_of(given, given.scenes))
    for features in ("gist", "literal", "unfolded", "no-llbp", "paper", "rich"):
        result = evaluated(given, collection, features)
    report("rich: expected calibration error", result.calibration_error, most=0.05)
    outdoor = {file for file in files(given.scenes) if file.parent.name.lower() in OUTDOOR}
    if len({file.parent for file in outdoor}) < len(OUTDOOR):
        return
    # The layout of `paper` was chosen on the images whose hash is even. Some classes have only 100 others.
    odd = {file for file in files(given.scenes) if content_hash(file.read_bytes())[0] % 2}
    for note, chosen, train, least in (
        ("8 outdoor classes", outdoor, None, 89.0),
        ("8 classes, odd half", outdoor & odd, None, 89.0),
        ("odd half, 70 to train", odd, 70, None),
    ):
        collection = collection_of(chosen, scratch / note)
        evaluated(given, collection, "unfolded", note, train=train)
        evaluated(given, collection, "paper", note, train=train, least=least)
