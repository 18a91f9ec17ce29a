"""Unknown images, search scores and suspect labels, on the photos with an odd hash. Tuning saw only the others."""

import shutil
from collections import defaultdict

import numpy as np
from fixtures import copy_of, files, store_of
from junk import junk
from measuring import report
from pictures import save
from sklearn.metrics import average_precision_score

from scenedex import Collection, Watcher
from scenedex_storage.catalog.entry import content_hash

_SEEDS = (2027, 2028, 2029)
_OBJECTS = ["buses", "dinosaurs", "elephants", "flowers", "food", "horses"]
_INDOORS = ["Bedroom", "Kitchen", "LivingRoom", "Office", "Store"]


class Quiet(Watcher):
    def show(self, message):
        pass


def measure(given, scratch):
    on_features(given, scratch, "rich")
    _suspects(given, scratch)


def on_features(given, scratch, features):
    photos = defaultdict(list)
    for file in files(given.scenes) + files(given.corel):
        if content_hash(file.read_bytes())[0] % 2:
            photos[file.parent.name].append(file)
    drawn = [save(image, given.work / f"junk/{name}.jpg") for name, image in junk(30, 2027).items()]
    store = given.work / f"doubt-{features}"
    every = [*(file for each in photos.values() for file in each), *drawn]
    Collection(store).ingest(every, labels="folders", features=features, fit=False)
    scenes, corel = ([folder.name for folder in sorted(top.iterdir())] for top in (given.scenes, given.corel))

    def held_out(names, known):
        return lambda rng: np.split(rng.permutation(names), [known])

    outdoors = sorted(set(scenes) - set(_INDOORS))
    trials = {
        "5 of 15 scenes held out": (held_out(scenes, 10), 60),
        "indoor scenes held out": (lambda _: (outdoors, _INDOORS), 60),
        "3 of Corel's 10 held out": (held_out(corel, 7), 25),
        "Corel's objects among scenes": (lambda _: (scenes, _OBJECTS), 60),
        "scenes among Corel's objects": (lambda _: (_OBJECTS, scenes), 25),
    }
    for few in (None, 5):
        found = {
            name: [_trial(store, scratch, photos, drawn, classes, few or each, seed) for seed in _SEEDS]
            for name, (classes, each) in trials.items()
        }
        for name, runs in found.items():
            _report_unknown(f"{name}{', 5 labels' if few else ''}", runs, calibrated=not few)
            if not few:
                scores = [run["strange_scores"] < 0.75 * np.median(run["known_scores"]) for run in runs]
                report("  strangers' best score under 3/4 of the usual", 100 * np.mean(scores), "%", least=95)


def _trial(store, scratch, photos, drawn, classes, each, seed):
    rng = np.random.default_rng(seed)
    known, others = classes(rng)
    shuffled = [rng.permutation(photos[name]) for name in known]
    train, test = (np.concatenate([one[part] for one in shuffled]) for part in (slice(each), slice(each, each + 40)))
    strangers = rng.permutation([file for name in others for file in photos[name]])[:300]
    collection = Collection(copy := copy_of(store, scratch), watcher=Quiet())
    ids = {image.path: image.id for image in collection.list()}
    collection.remove(sorted(set(ids.values()) - {ids[str(file.resolve())] for file in train}))
    collection.fit()
    found = {}
    if each > 5:
        for name, some in (("known_scores", rng.permutation(test)), ("strange_scores", strangers)):
            found[name] = np.array([one.results[0].score for one in collection.search(list(some[:100]), k=1)])
    collection.undo()  # The others' stored blocks are back, and the model has seen none of them.
    for name, some in (("known", test), ("strangers", strangers), ("junk", drawn)):
        found[name] = collection.classify(ids=[ids[str(file.resolve())] for file in some])
    shutil.rmtree(copy)
    return found | {"right": [one.label == file.parent.name for one, file in zip(found["known"], test, strict=True)]}


def _report_unknown(name, runs, *, calibrated):
    known, strangers, drawn = ([one for run in runs for one in run[key]] for key in ("known", "strangers", "junk"))
    report(f"{name}: strangers unknown", 100 * np.mean([one.unknown for one in strangers]), "%", least=65)
    report("  known images unknown", 100 * np.mean([one.unknown for one in known]), "%", most=6)
    report("  blanks, noise and pages unknown", 100 * np.mean([one.unknown for one in drawn]), "%", least=100)
    report("  strangers at 0.9", 100 * np.mean([one.confidence >= 0.9 for one in strangers]), "%", most=5)
    confidence, right = np.array([one.confidence for one in known]), np.concatenate([run["right"] for run in runs])
    error = abs(np.bincount((confidence * 15).astype(int).clip(max=14), right - confidence)).sum() / len(right)
    report("  calibration error on known images", error, most=0.04 if calibrated else None)


def _suspects(given, scratch):
    collection, rng = Collection(copy_of(store_of(given, given.scenes), scratch)), np.random.default_rng(_SEEDS[0])
    images, names = collection.list(), list(collection.status().labels)
    flipped = {images[at].id: images[at].label for at in rng.permutation(len(images))[: len(images) // 20]}
    labels = {
        id: names[(names.index(label) + rng.integers(1, len(names))) % len(names)] for id, label in flipped.items()
    }
    for name in names:
        collection.label([id for id, label in labels.items() if label == name], name, fit=False)
    collection.fit(full=False)
    hits = [suspect.id in flipped for suspect in collection.suspects(limit=len(images))]
    precision = average_precision_score(hits, -np.arange(len(hits))) * sum(hits) / len(flipped)
    report("suspects with 5% of labels flipped: average precision", precision, least=0.9)
