"""At 100,000 overlapping crops: `split` after `duplicates`, and `export folders --link`."""

from collections import Counter, defaultdict
from pathlib import Path

from fixtures import copy_of, crops, files, store_of
from measuring import command, report
from sections.datasets import worst_share

from scenedex import Collection


def measure(given, scratch):
    store, photos = copy_of(store_of(given, crops(given)), scratch), len(files(given.scenes) + files(given.corel))
    command("duplicates", "--store", store)
    for seed in range(3):
        ran = command("split", "--seed", seed, "--store", store)
        report(f"split, seed {seed}; the largest group has {ran.answer['largest_group']:,}", ran.seconds, "s", most=15)
        report("its peak memory", ran.peak, "GB")
        report("a class's share of a split, at worst off by", worst_share(ran.answer["labels"]), "points", most=2)
        sides = defaultdict(Counter)
        for image in Collection(store).list():
            sides[int(Path(image.path).stem) % photos][image.split] += 1
        report(
            "crops apart from most of their photo's", sum(each.total() - max(each.values()) for each in sides.values())
        )
    ran = command("export", "folders", scratch / "links", "--link", "--store", store)
    report(f"export folders --link, {ran.answer['images']:,} images", ran.seconds, "s", most=15)
    report("its peak memory", ran.peak, "GB")
