"""How right `audit` is, beside cleanvision.

Limits were chosen on every second photo of each set, with other seeds. This takes its photos from the others.
"""

import contextlib
import io
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from cleanvision import Imagelab
from edits import jpeg
from fixtures import files
from flaws import FLAWS, LOOKALIKES
from measuring import report
from PIL import Image
from sklearn.metrics import roc_auc_score

from scenedex import Collection, Filter

_SEED = 2027
_FLAWED = 0.04  # The share of the photos that get each flaw.
_OURS = {"blurry", "dark", "bright", "blank"}
_THEIRS = ("blurry", "dark", "light", "low_information")
_PLANTINGS = 5  # Of off-topic images. A small set takes so few that one planting says little.


def measure(given, scratch):
    scenes, corel = files(given.scenes)[1::2], files(given.corel)[1::2]
    mistakes = sum(_flaws(scratch / name, photos) for name, photos in (("scenes", scenes), ("corel", corel)))
    report("mistakes on both sets, beside cleanvision's", mistakes[0] / mistakes[1], "x", most=0.5)
    _lookalikes(scratch / "lookalikes", corel)
    _night(scratch / "night", scenes[::8])
    outliers(scratch / "rich", scenes, corel, "rich")
    outliers(scratch / "deep", scenes[::4], corel, "deep")


def _rgb(file):
    with Image.open(file) as image:
        return image.convert("RGB")


def _write(folder, name, image, random):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.jpg").write_bytes(jpeg(image, int(random.integers(75, 96))))


def _issues(folder):
    """The flaws that an audit finds, by the stem of each file's name."""
    collection = Collection(folder.with_name(f"{folder.name}-store"))
    collection.ingest(folder, fit=False)
    collection.audit()
    return {Path(image.path).stem: _OURS & set(image.issues) for image in collection.list()}


def _flaws(folder, photos):
    """Our mistakes and cleanvision's. A flawed photo counts as found with any of the four issues."""
    random, count = np.random.default_rng(_SEED), round(_FLAWED * len(photos))
    planted = dict(zip(random.permutation(len(photos)).tolist(), list(FLAWS) * count, strict=False))
    folder.mkdir()
    for number, file in enumerate(photos):
        if flaw := planted.get(number):
            _write(folder, f"{flaw}-{number}", FLAWS[flaw][0](_rgb(file), random), random)
        else:
            shutil.copy(file, folder / f"none-{number}.jpg")
    issues = _issues(folder)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(str(folder))
        lab.find_issues({name: {} for name in _THEIRS}, n_jobs=1)
    flagged = lab.issues[[f"is_{name}_issue" for name in _THEIRS]].any(axis=1)
    totals = []
    for tool, found in (("audit", issues), ("cleanvision", {Path(path).stem: is_ for path, is_ in flagged.items()})):
        wrong = Counter(name.partition("-")[0] for name in found if bool(found[name]) == name.startswith("none"))
        totals.append(wrong.total())
        report(f"{folder.name}: {tool}'s false alarms, of {len(photos) - len(planted):,}", wrong.pop("none", 0))
        report(f"{folder.name}: {tool}'s misses, of {len(planted)}", wrong.total())
        print(f"    {dict(wrong)}")
    named = [FLAWS[flaw][1] in issues[f"{flaw}-{number}"] for number, flaw in planted.items()]
    report(f"{folder.name}: flaws that get the right issue", 100 * np.mean(named), "%")
    return np.array(totals)


def _lookalikes(folder, photos):
    random = np.random.default_rng(_SEED)
    for number, file in enumerate(photos):
        name, change = list(LOOKALIKES.items())[number // 2 % len(LOOKALIKES)]
        image = change(_rgb(file), random) if number % 2 else _rgb(file)
        _write(folder, f"{name if number % 2 else 'none'}-{number}", image, random)
    issues = _issues(folder)
    for name in LOOKALIKES:
        found = [each for stem, each in issues.items() if stem.startswith(name)]
        counts = dict(Counter(issue for each in found for issue in each))
        report(f"{name}: flagged, of {len(found)} {counts or ''}", sum(map(bool, found)))


def _night(folder, photos):
    random = np.random.default_rng(_SEED)
    for number, file in enumerate(photos):
        _write(folder, number, FLAWS["underexposure"][0](_rgb(file), random), random)
    report(f"flagged, in a set of {len(photos)} that are all dark", sum(map(bool, _issues(folder).values())))


def outliers(scratch, scenes, corel, features):
    def without(photos, step):
        held_out = sorted({file.parent.name for file in photos})[::step]
        return [[file for file in photos if (file.parent.name in held_out) == wanted] for wanted in (False, True)]

    cases = {
        "Corel among scenes": (scenes, corel, "RGB"),
        "grey Corel among scenes": (scenes, corel, "L"),
        "scenes among Corel": (corel, scenes, "L"),
        "held-out scenes": (*without(scenes, 4), "L"),
        "held-out Corel": (*without(corel, 3), "RGB"),
    }
    for name, (photos, strangers, mode) in cases.items():
        random, folder = np.random.default_rng(_SEED), scratch / name
        labels = sorted({file.parent.name for file in photos})
        for number in range(_PLANTINGS):
            for at in random.choice(len(strangers), max(len(photos) // 100, 2), replace=False):
                image = _rgb(strangers[at]).convert(mode)
                _write(folder / str(number) / random.choice(labels), at, image, random)
        collection = Collection(folder / "store")
        collection.ingest([*photos, folder / "0"], labels="folders", features=features, fit=False)
        report(f"outlier's AUROC, {features}, {name}", _mean_auroc(collection, folder, "folders"), least=0.93)
        collection.label(None, None, filter=Filter(min_side=1), fit=False)
        report("the same without labels", _mean_auroc(collection, folder, None))


def _mean_auroc(collection, folder, labels):
    scores = []
    for number in range(_PLANTINGS):
        planted = folder / str(number)
        collection.ingest(planted, labels=labels, fit=False)
        if not labels:
            collection.label(planted, None, fit=False)
        collection.audit()
        images = collection.list()
        is_planted = [Path(image.path).is_relative_to(planted) for image in images]
        scores.append(roc_auc_score(is_planted, [image.outlier_score for image in images]))
        collection.remove(planted)
    return np.mean(scores)
