"""The first paper's protocol and its ablation, on any folder of class folders."""

from fixtures import store_of
from measuring import report

from scenedex import Collection


def measure(given, scratch):
    collection = Collection(store_of(given, given.scenes))
    for features in ("gist", "literal", "no-llbp", "paper", "rich"):
        result = collection.evaluate_classify(
            features=features, train_per_class=given.train_per_class, test_per_class=given.test_per_class, seed=2027
        )
        report(
            f"{features}, {result.dimensions} dimensions: mean per-class accuracy",
            100 * result.mean_class_accuracy,
            "%",
        )
    report("rich: expected calibration error", result.calibration_error, most=0.05)
