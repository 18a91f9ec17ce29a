"""How right `duplicates` and `search --method copies` are.

Thresholds were chosen on every second photo of each set. This takes its originals from the others.
"""

import io
import os
from collections import Counter
from pathlib import Path

import drawn
import numpy as np
import pdqhash
from edits import CONDITIONS, COPIES, LIGHT_EDITS, PARTIAL_EDITS, WHOLE_EDITS, jpeg
from fixtures import files
from measuring import report
from PIL import Image

from scenedex import Collection

_SEED = 2027


def measure(given, scratch):
    classes = sorted(folder.name for folder in given.scenes.iterdir())
    photos = files(given.corel)[1::2] + [file for file in files(given.scenes)[1::2] if file.parent.name in classes[::2]]
    chosen = photos[:500:5] + photos[500::12]
    _search(given, scratch, photos, chosen, [file for file in files(given.scenes) if file.parent.name in classes[1::2]])
    for condition in CONDITIONS:
        _groups(scratch / condition, chosen, condition)
    _together(scratch / "together", chosen[::2])
    _drawn(scratch / "drawn")


def _rgb(file):
    with Image.open(file) as image:
        return image.convert("RGB")


def _search(given, scratch, photos, chosen, strangers):
    collection, random = Collection(scratch / "searched"), np.random.default_rng(_SEED)
    collection.ingest(photos, fit=False)
    hashes = np.array([pdqhash.compute(np.asarray(_rgb(file)))[0] for file in photos], bool)
    ours, theirs = [], []
    for name, edit in (WHOLE_EDITS | PARTIAL_EDITS).items():
        queries = [edit(_rgb(file), random) for file in chosen]
        results = collection.search(queries, method="copies")
        firsts = [result.results[0].path if result.results else None for result in results]
        ours.append(_share_right(firsts, chosen))
        theirs.append(_share_right([photos[_nearest_by_pdq(query, hashes)] for query in queries], chosen))
        report(f"source first, {name} (PDQ: {theirs[-1]:.0f}%)", ours[-1], "%")
    report(f"source first among {len(photos):,}, over all twelve edits", np.mean(ours), "%", least=92)
    report("the same by PDQ's nearest hash, with all 8 turns", np.mean(theirs), "%")
    for name, queries, most in (("other classes", strangers, 2), ("Corel's other half", files(given.corel)[::2], None)):
        answered = [result for result in collection.search(queries, method="copies") if result.results]
        report(
            f"queries with a match, of {len(queries):,} from {name}",
            1000 * len(answered) / len(queries),
            "in 1,000",
            most=most,
        )
        for result in answered:
            print(f"    {result.query}: {result.results[0].kind} {result.results[0].path}")


def _share_right(paths, sources):
    pairs = zip(paths, sources, strict=True)
    return 100 * np.mean([bool(path) and Path(path).read_bytes() == source.read_bytes() for path, source in pairs])


def _nearest_by_pdq(data, hashes):
    turns = np.array(pdqhash.compute_dihedral(np.asarray(_rgb(io.BytesIO(data))))[0], bool)
    return (turns[:, None] != hashes).sum(axis=2).min(axis=0).argmin()


def _groups(folder, chosen, condition):
    """Each edit is in a collection of its own, beside the originals. No file has metadata, and all have one date."""
    edits = COPIES | LIGHT_EDITS | (WHOLE_EDITS if condition == "ordinary" else {})
    random, grouped, copies, kept, mixed = np.random.default_rng(_SEED), Counter(), Counter(), Counter(), 0
    originals = [
        file.read_bytes() if condition == "ordinary" else jpeg(CONDITIONS[condition](_rgb(file)), 92) for file in chosen
    ]
    for name, edit in edits.items():
        (folder / name).mkdir(parents=True)
        original_names = set()
        for number, data in enumerate(originals):
            names = [f"{number}-{side}.jpg" for side in random.permutation(["a", "b"])]
            original_names.add(names[0])
            for file, content in zip(names, (data, edit(_rgb(io.BytesIO(data)), random)), strict=True):
                (folder / name / file).write_bytes(content)
                os.utime(folder / name / file, (1e9, 1e9))
        collection = Collection(folder / f"{name}-store")
        collection.ingest(folder / name, fit=False)
        for group in collection.duplicates():
            names = [Path(image.path).name for image in group.images]
            numbers = Counter(each.partition("-")[0] for each in names)
            mixed += len(numbers) > 1
            grouped[name] += sum(count == 2 for count in numbers.values())
            copies[name] += sum(image.kind in ("identical", "copy") for image in group.images)
            kept[name] += sum(count == 2 for count in numbers.values()) * (names[0] in original_names)
        print(
            f"    {name}: of {len(chosen)}, {grouped[name]} grouped, {copies[name]} copies, {kept[name]} originals kept"
        )

    def share(counts, names):
        return 100 * sum(counts[name] for name in names) / (len(names) * len(chosen))

    report(f"{condition}: resized, recompressed or converted, and `copy`", share(copies, COPIES), "%", least=97)
    report(f"{condition}: light edits grouped", share(grouped, COPIES | LIGHT_EDITS), "%", least=99)
    if condition == "ordinary":
        report(
            "mirrored, turned, framed, letterboxed, stretched, toned: grouped",
            share(grouped, WHOLE_EDITS),
            "%",
            least=97,
        )
    told = [name for name in edits if name not in ("mirrored", "turned")]  # Nothing in these tells which came first.
    report(f"{condition}: original kept", 100 * share(kept, told) / share(grouped, told), "%", least=98)
    report(f"{condition}: groups that mix photos", mixed)


def _together(folder, chosen):
    """Every edit of a photo at once, as in a library. Dates are shuffled, and no edit has metadata."""
    folder.mkdir()
    random, edits = np.random.default_rng(_SEED), COPIES | LIGHT_EDITS | WHOLE_EDITS | PARTIAL_EDITS
    for number, file in enumerate(chosen):
        for name, data in (
            {name: edit(_rgb(file), random) for name, edit in edits.items()} | {"original": file.read_bytes()}
        ).items():
            (folder / f"{number}.{name}.jpg").write_bytes(data)
            os.utime(folder / f"{number}.{name}.jpg", (1e9 + random.integers(10**8),) * 2)
    collection = Collection(folder.with_name("together-store"))
    collection.ingest(folder, fit=False)
    groups = [[Path(image.path).name.split(".")[1] for image in group.images] for group in collection.duplicates()]
    groups = [names for names in groups if "original" in names]
    missed = Counter(name for names in groups for name in edits if name not in names)
    print(f"    not grouped: {dict(missed)}; kept: {dict(Counter(names[0] for names in groups))}")
    report(
        f"all {len(edits)} edits at once: grouped",
        100 * sum(len(names) - 1 for names in groups) / len(edits) / len(chosen),
        "%",
    )
    report(
        "all edits at once: original kept", 100 * np.mean([names[0] == "original" for names in groups]), "%", least=98
    )


def _drawn(folder):
    folder.mkdir()
    for number, (_, *pair) in enumerate(drawn.pairs(500, _SEED)):
        for side, data in enumerate(pair):
            (folder / f"{number}-{side}.png").write_bytes(data)
    collection = Collection(folder.with_name("drawn-store"))
    collection.ingest(folder, fit=False)
    wrong = 0
    for group in collection.duplicates():
        same = [image for image in group.images if image.kind in ("keeper", "identical", "copy")]
        wrong += sum(
            count == 2 for count in Counter(Path(image.path).name.partition("-")[0] for image in same).values()
        )
    report("of 500 drawn pairs that differ, those called `identical` or `copy`", wrong, most=0)
