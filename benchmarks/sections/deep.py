"""Deep features: speed beside a plain transformers loop, accuracy, and search by words."""

import re
import shutil

import numpy as np
import torch
import transformers
from fixtures import files, store_of
from measuring import one_core, report, seconds
from PIL import Image
from sections.doubt import on_features
from sections.quality import resaved_first

from scenedex import Collection
from scenedex_workers.extract.pretrained import DEFAULT_MODEL


def measure(given, scratch):
    def with_model(folder, model):
        store = given.work / f"{folder.name}-{model.partition('/')[2]}"
        if not store.exists():
            shutil.copytree(store_of(given, folder), store)
        Collection(store).fit(model=model, full=False)
        return Collection(store)

    _speed(files(given.corel)[::4], scratch)
    accuracy = with_model(given.scenes, DEFAULT_MODEL).evaluate_classify(seed=2027).mean_class_accuracy
    report("mean per-class accuracy", 100 * accuracy, "%", least=96.5)
    _corel(given, with_model(given.corel, DEFAULT_MODEL))
    on_features(given, scratch, "deep")
    worded = with_model(given.scenes, "google/siglip-base-patch16-224")
    hits = [
        match.label == label
        for label in worded.status().labels
        for match in worded.search(text=re.sub(r"(?<=.)([A-Z])", r" \1", label).lower(), k=20)[0].results
    ]
    report("class names as words: P@20", np.mean(hits), least=0.85)


def _corel(given, collection):
    result = collection.evaluate_search()
    report("P@20", result.precision_at_k, least=0.98)
    report("mAP", result.map)
    report("re-saved file finds its original first", resaved_first(collection, given.corel))
    accuracy = collection.evaluate_classify(train_per_class=50, seed=2027).mean_class_accuracy
    report(f"mean per-class accuracy on {given.corel.name}", 100 * accuracy, "%")


def _speed(photos, scratch):
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_MODEL)
    model = transformers.AutoModel.from_pretrained(DEFAULT_MODEL).eval()
    torch.set_num_threads(1)

    def plain(some):
        with torch.inference_mode():
            for start in range(0, len(some), 8):
                model(**processor([Image.open(file) for file in some[start : start + 8]], return_tensors="pt"))

    with one_core():
        plain(photos[:8])
        theirs = seconds(plain, photos)
        Collection(scratch / "warm", workers=1).ingest(photos[:8], features="deep")
        ours = seconds(Collection(scratch / "timed", workers=1).ingest, photos, features="deep")
    report("deep ingest, one core", len(photos) / ours, "images/s")
    report("speed beside a plain float32 loop", theirs / ours, "x", least=2)
