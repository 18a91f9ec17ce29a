"""What the manual of release 0.1.0 shows still works, on a store that it wrote. Deep models have their own tests."""

import shlex
import shutil

import pytest
from pictures import write_scenes
from typer.testing import CliRunner

from scenedex import Collection, HIKClassifier, SceneDescriptor
from scenedex.cli import app

COMMANDS = """
status --failed
search photo.jpg -k 20 --report matches.html
search photo.jpg --label lines --like {id} --unlike {id}
classify photo.jpg --top 3
ingest photos/ more.zip --labels folders
ingest photos/ --exclude 'drafts' --include '*.jpg' --prune
ingest --from-list -
search queries/ --method corners
explain photo.jpg
label photos/blobs --as mountain
label photos/lines --clear
label --file labels.csv
predict
suspects
duplicates --report duplicates.html
duplicates --against queries/
remove photos/boxes
compact
verify --repair
export catalog all.csv
export predictions all.parquet
export duplicates all.csv
export vectors all.npy
export corners all.sqlite
fit --features paper
evaluate classify --repeats 1 --report classify.html
evaluate search --method corners -k 20
"""


@pytest.fixture
def folder(format_1, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    format_1.store.rename("scenedex-store")
    format_1.query.rename("photo.jpg")
    write_scenes(tmp_path / "photos", 6, 30)
    shutil.make_archive("more", "zip", write_scenes(tmp_path / "queries", 2, 40)[0].parents[1])
    (tmp_path / "labels.csv").write_text("path,label\nblobs/30.jpg,mountain\n")
    return tmp_path


def test_the_commands(folder, format_1):
    for command in COMMANDS.strip().splitlines():
        arguments = shlex.split(command.format(id=format_1.answers["images"][0]["id"]))
        result = CliRunner().invoke(app, arguments, input="./photo.jpg\n")
        assert (result.exit_code, bool(result.stdout)) == (0, True), (command, result.exception)


def test_the_python_examples(folder):
    from sklearn.pipeline import make_pipeline

    photos = Collection("scenedex-store")
    photos.ingest("photos", labels="folders")
    [found] = photos.search("photo.jpg", k=5)
    assert (len(found.results), photos.classify("photo.jpg")[0].label) == (5, "boxes")
    paths = sorted(folder.glob("photos/*/*"))
    labels = [path.parent.name for path in paths]
    assert make_pipeline(SceneDescriptor(), HIKClassifier()).fit(paths, labels).predict(paths).tolist() == labels
