"""Deep features: speed beside peers, accuracy, finding the same place, and search by words."""

import re
import shutil

import numpy as np
from fixtures import store_of
from measuring import report
from sections import deep_places, deep_speed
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

    deep_speed.measure(given, scratch)
    deep_places.measure(given, scratch)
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
