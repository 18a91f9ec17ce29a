"""`scenedex evaluate`."""

from typing import Annotated

import typer
from typer import Option

from scenedex.cli import terminal
from scenedex.cli.options import STORE, Broker, Json, Report, Store, collection
from scenedex_workers.search.methods import METHODS

app = typer.Typer(help="Measure classification or search on the labelled images.", no_args_is_help=True)


@app.command()
def classify(
    features: Annotated[
        str | None, Option(help="paper, rich or deep, or the ablations gist, literal, unfolded and no-llbp.")
    ] = None,
    train_per_class: Annotated[int | None, Option(help="[default: 100, or half of a small class]")] = None,
    test_per_class: Annotated[int | None, Option(help="[default: the rest]")] = None,
    repeats: int = 5,
    seed: int = 0,
    split: Annotated[
        str | None, Option(metavar="test|val", help="Train on the stored train split, and test on this one.")
    ] = None,
    report: Report = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Train and test on random splits, or on the stored ones."""
    with collection(store, broker) as opened:
        result = opened.evaluate_classify(
            features=features,
            train_per_class=train_per_class,
            test_per_class=test_per_class,
            repeats=repeats,
            seed=seed,
            split=split,
        )
        if report:
            from scenedex.output.reports import evaluation_page

            evaluation_page(report, opened, result)
    if json:
        terminal.as_json(result)
        return
    rows = zip(result.labels, result.confusion, strict=True)
    terminal.table(
        ("label", "tested", "accuracy"),
        [(name, sum(row), row[at] / (sum(row) or 1)) for at, (name, row) in enumerate(rows)],
    )
    terminal.line()
    terminal.table(("measure", "value"), result.measures().items())


@app.command()
def search(
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")] = "descriptor",
    k: Annotated[int, Option("-k")] = 20,
    report: Report = None,
    store: Store = STORE,
    broker: Broker = None,
    json: Json = False,
) -> None:
    """Search for each labelled image, leaving it out of its results."""
    with collection(store, broker) as opened:
        result = opened.evaluate_search(method=method, k=k)
        if report:
            from scenedex.output.reports import evaluation_page

            evaluation_page(report, opened, result)
    if json:
        terminal.as_json(result)
    else:
        terminal.table(("measure", "value"), result.measures().items())
