"""Stores of rows that are derived from the real crops, without their features being computed or stored.

Rows arrive as an ingest's do, in small segments. The product's own merges and checkpoints make what is searched.
"""

import os
from dataclasses import replace

import numpy as np
from derived_vectors import Mixture
from fixtures import files

from scenedex import Collection
from scenedex.model.index import Merger
from scenedex_storage.catalog.entry import Change, Entry, columns_of, image_ids
from scenedex_storage.catalog.snapshot import model_keys
from scenedex_storage.format import columns
from scenedex_workers import staleness
from scenedex_workers.search import segments

BATCH = 50_000


class Real:
    """The store of crops, with its rows in the order of its segments. Every tenth photo is held out, for queries."""

    def __init__(self, given, store):
        self.store, self.log = store, Collection(store)._workspace.log()
        self.catalog = catalog = self.log.catalog
        self.table = segments.merged([self.log.objects.open(key).table() for key in catalog.segments])
        self.positions = catalog.one_with_content(self.table["hash"])
        numbers = [int(os.path.basename(path).removesuffix(".jpg")) for path in catalog.paths(self.positions)]
        self.photos = np.array(numbers) % len(files(given.scenes) + files(given.corel))
        self.sources = np.flatnonzero(self.photos % 10 > 0)
        self.mixture = Mixture(self.table["vector"][self.sources])

    def one_of_each(self, wanted):
        """The vector of one crop of each photo whose number is `wanted`."""
        photos, rows = np.unique(self.photos, return_index=True)
        return self.table["vector"][rows[wanted(photos)]]

    def draw(self, count, generator):
        """Random rows that are not held out, and a new content hash and a derived vector for each."""
        some = generator.integers(len(self.sources), size=count)
        hashes = np.sort(generator.integers(0, 2**64, count, np.uint64))
        return self.sources[some], {"hash": hashes, "vector": self.mixture.like(some, generator)}


class Derived:
    """A new store with the real one's models."""

    def __init__(self, real, store):
        self.collection, self._real = Collection(store, workers=1), real
        self.collection.create()
        self.workspace, catalog = self.collection._workspace, real.catalog
        self.log = self.workspace.log()
        models = self.link(model_keys(catalog.model, catalog.classifier))
        self.commit(Entry(Change(models, catalog.recipe, catalog.model, catalog.classifier)))

    def commit(self, entry):
        self.log.commit(lambda _: entry)

    def link(self, keys):
        """Give this store some of the real one's objects."""
        for key in keys:
            self.log.objects.store.path(key).parent.mkdir(exist_ok=True)
            os.link(self._real.store / key, self.log.objects.store.path(key))
        return tuple(self._real.catalog.objects[key] for key in keys)

    def add(self, like, table, objects=(), **attributes):
        """Commit a segment, and for each of its rows a file with the label and the measures of a real row."""
        real, texts, positions = self._real.catalog, self.log.catalog.texts, self._real.positions[like]
        numbers = texts.numbers(real.texts[number] for number in range(len(real.texts)))
        rows = real.rows_at(positions)
        named = zip(table["hash"].tolist(), rows["given"].tolist(), strict=True)
        paths = [
            f"/derived/{hash % 10}/{hash // 10 % 100}/{real.texts[label]}/{hash:016x}.jpg" for hash, label in named
        ]
        attributes |= {"id": image_ids(paths), "hash": table["hash"], "given": numbers[rows["given"]]}
        attributes["version"] = self.log.catalog.sequence + 1
        for name, column in attributes.items():
            rows[name] = column
        contents = columns.take(real.contents.whole(), real.contents_of(positions)) | {"hash": table["hash"]}
        contents |= {name: numbers[contents[name]] for name in ("format", "camera", "measured")}
        table = table | {"gap_scale": self._real.table["gap_scale"][like]}
        segment = self.log.objects.write("segments", table, rows=len(like))
        self.commit(Entry(Change((segment, *objects), segments=(segment.key,)), columns_of(rows, paths), contents))

    def merge(self):
        with self.workspace.dispatcher() as dispatcher:
            Merger(self.log, dispatcher).now()

    def finish(self):
        """Record the models as fitted on these rows, and write the checkpoint."""
        catalog = self.log.catalog
        sample, count = np.sort(catalog.contents["hash"])[: staleness.SAMPLE], len(catalog.contents)
        model = replace(catalog.model, images=count, contents=count, sample=tuple(sample.tolist()))
        classifier = replace(catalog.classifier, labels_digest=catalog.labels_digest(catalog.labelled()))
        self.commit(Entry(Change(model=model, classifier=classifier)))
        self.log.checkpoint()
