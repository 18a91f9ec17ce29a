"""`clusters` and `sample` on both sets.

Their settings were chosen on the even images, in order of path. All of Corel-1k decided among settings of `clusters`
that did equally well there, so only the odd half of 15-scene played no part.
"""

from pathlib import Path

import numpy as np
from fixtures import copy_of, files
from measuring import report
from sklearn.metrics import normalized_mutual_info_score

from scenedex import Collection

_LABELS = 30
_SEEDS = 8


def measure(given, scratch):
    for folder in (given.corel, given.scenes):
        images = files(folder)
        for part, chosen in (("all", images), ("odd half", images[1::2])):
            store = scratch / f"{folder.name}-{len(chosen)}"
            Collection(store).ingest(chosen)
            has_target = folder == given.corel and part == "all"
            _clusters(f"{folder.name}, {part}", Collection(copy_of(store, scratch)), least=0.87 if has_target else None)
            _samples(f"{folder.name}, {part}", store, scratch)


def _class_of(image):
    return Path(image.path).parent.name


def _clusters(name, collection, *, least):
    def nmi(clusters):
        pairs = [(_class_of(image), one.cluster) for one in clusters for image in one.images]
        return normalized_mutual_info_score(*zip(*pairs, strict=True))

    classes = len(set(map(_class_of, collection.list())))
    report(f"{name}: NMI of {classes} clusters", nmi(collection.clusters(classes)), least=least)
    own = collection.clusters()
    report(f"{name}: NMI of its own {len(own)} clusters", nmi(own))


def _samples(name, store, scratch):
    def errors(choose, rounds=1):
        """The share of the other images that the classifier gets wrong, after the chosen ones got their labels."""
        collection, file = Collection(copy_of(store, scratch)), scratch / "labels.csv"
        for _ in range(rounds):
            rows = [f"{image.path},{_class_of(image)}" for image in choose(collection, _LABELS // rounds)]
            file.write_text("\n".join(["path,label", *rows]))
            collection.label_from(file)
        return np.mean([one.label != _class_of(one) for one in collection.predict()])

    def at_random(seed):
        return lambda collection, count: np.random.default_rng(seed).choice(collection.list(sort="path"), count, False)

    usual = np.mean([errors(at_random(seed)) for seed in range(_SEEDS)])
    report(f"{name}: errors after {_LABELS} random labels", 100 * usual, "%")
    for rounds in (1, 3):
        ratio = errors(Collection.sample, rounds) / usual
        report(f"{name}: beside that, after {rounds} x {_LABELS // rounds} from sample", ratio, "x", most=2 / 3)
