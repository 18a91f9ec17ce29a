"""Pipes, help and hints, and the commands of the how-to pages."""

import csv
import io
import re
import shutil
import subprocess
from importlib.metadata import version

import pytest
import typer
from pictures import save, scene, write_scenes
from product import ROOT, answer, run
from services import SCENEDEX

from scenedex.cli import app


def test_version_help_and_completion():
    assert run("--version").stdout == f"scenedex {version('scenedex')}\n"
    listed = re.findall(r"^  (\w+)  ", run("--help").stdout.partition("\nStart:")[2], re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    completing = {"_SCENEDEX_COMPLETE": "complete_bash", "COMP_WORDS": "scenedex spl", "COMP_CWORD": "1"}
    assert run(env=completing).stdout.split() == ["split"]


def test_pipes(store, scenes, source):
    options, query = {"env": {"SCENEDEX_STORE": str(store)}}, scenes / "lines/2.jpg"
    with query.open("rb") as image:
        assert run("search", "-", "-k", 1, "--paths", stdin=image, **options).stdout == f"{query}\n"
    new = write_scenes(source, 3, 100)
    assert answer("ingest", "-", input="".join(f"{file}\n" for file in new), **options)["added"] == 3
    least_certain = run("predict", "--limit", 2, "--paths", **options).stdout
    assert least_certain.splitlines() == [each["path"] for each in answer("predict", **options)[:2]]
    assert answer("label", "-", "--as", "new", "--no-fit", input=least_certain, **options) == {"changed": 2}
    assert answer("remove", "-", "--label", "new", input="", **options) == {"removed": 0}
    assert answer("label", "--file", "-", "--no-fit", input=f"{query} new\n", **options) == {"changed": 1}
    rows = list(csv.DictReader(io.StringIO(run("export", "catalog", "-", "--label", "new", **options).stdout)))
    assert sorted(row["path"] for row in rows) == sorted([str(query), *least_certain.splitlines()])
    by_id, by_path = (answer("search", query, "--like", rows[1][key], **options) for key in ("id", "path"))
    assert by_id == by_path != answer("search", query, **options)


def test_the_paths_of_duplicates_can_all_go(collection, source, tmp_path):
    first = save(scene(0), source / "a.jpg")
    twin, _ = shutil.copy(first, source / "b.jpg"), save(scene(0).convert("L"), source / "grey.jpg")
    outside = shutil.copy(first, tmp_path / "outside.jpg")
    collection.ingest(source, fit=False)
    assert answer("duplicates", "--paths", "--store", tmp_path / "store") in ([str(first)], [str(twin)])
    against = ("--against", source, "--against", outside)
    assert answer("duplicates", *against, "--paths", "--store", tmp_path / "store") == [str(outside)]


def test_words_get_a_hint(built):
    assert "--text 'red bus'" in run("search", "red", "bus", "--store", built).stderr
    assert "--text" not in run("search", "bus.jpg", "--store", built).stderr


@pytest.mark.parametrize(
    ("page", "written", "count"),
    [("training-set", "clean/*/*/*", 30), ("pile", "sorted/*/*", 31), ("library", "copies/**/*.jpg", 0)],
)
def test_a_how_to(page, written, count, tmp_path):
    """The photos have one copy, which each page deals with in its own way."""
    files = write_scenes(tmp_path / "photos", 30)
    shutil.copy(files[0], files[0].with_name("twin.jpg"))
    text = (ROOT / f"docs/how-to/{page}.md").read_text()
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    script = f'scenedex() {{ "{SCENEDEX}" "$@"; }}\n{commands}'
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob(written))) == count
    assert len(list(tmp_path.glob("photos/*/*"))) == 31
    assert page != "library" or "1 moved to" in result.stdout
