"""What a notebook gives and gets."""

import inspect
import io
import os
import pickle
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas
import pytest
from pictures import save, scene, write_scenes
from PIL import ExifTags, Image
from product import held
from sklearn.pipeline import make_pipeline

from scenedex import Collection, HIKClassifier, SceneDescriptor, ScenedexError


def turned(file):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(file).transpose(Image.ROTATE_90).save(data := io.BytesIO(), "PNG", exif=exif)
    return Image.open(data)


def already_read(file):
    Image.open(data := io.BytesIO(file.read_bytes())).load()
    return data


QUERIES = {
    "Pillow": Image.open,
    "Pillow with a palette": lambda file: Image.open(file).quantize(),
    "Pillow in HSV": lambda file: Image.open(file).convert("HSV"),
    "Pillow turned by EXIF": turned,
    "array": lambda file: np.asarray(Image.open(file)),
    "floats": lambda file: np.asarray(Image.open(file)) / 255,
    "with alpha": lambda file: np.asarray(Image.open(file).convert("RGBA")),
    "grey": lambda file: np.asarray(Image.open(file).convert("L")),
    "batch": lambda file: np.asarray(Image.open(file))[None],
    "read file": already_read,
    "bytearray": lambda file: bytearray(file.read_bytes()),
    "series": lambda file: pandas.Series([str(file)]),
}


@pytest.mark.parametrize("kind", QUERIES)
def test_kinds_of_query(kind, built, scenes):
    file = scenes / "lines/2.jpg"
    [found] = Collection(built).search(QUERIES[kind](file), 1)
    assert found.results[0].path == str(file)


@pytest.mark.parametrize(
    "call",
    [
        lambda photos: photos.search(5),
        lambda photos: photos.search([None]),
        lambda photos: photos.search({"image": scene(0)}),
        lambda photos: photos.search(np.zeros((3, 64, 64))),
        lambda photos: photos.search(io.StringIO("text")),
        lambda photos: photos.search(text=5),
        lambda photos: photos.classify(scene(0), top="3"),
        lambda photos: photos.list(limit=1.5),
        lambda photos: photos.list(sort=3),
        lambda photos: photos.image(7),
        lambda photos: photos.label(photos.list()[0].id, 3),
        lambda photos: photos.label_from(["a.jpg"]),
        lambda photos: photos.label_from({"a.jpg": ["cat"]}),
        lambda photos: photos.ingest(None),
        lambda photos: photos.export("catalog", None),
        lambda photos: photos.split(seed="1"),
        lambda photos: photos.fit(corners="256"),
        lambda photos: photos.suggest("cat", each=None),
        lambda photos: photos.compact(grace="1"),
        lambda _: Collection(None),
        lambda _: SceneDescriptor().fit([5]),
    ],
)
def test_a_wrong_type_is_our_error(call, built):
    with pytest.raises(ScenedexError):
        call(Collection(built))


def test_a_method_shows_its_signature_before_its_types_are_imported():
    assert "seed" in inspect.signature(Collection.split).parameters


def test_labels_from_a_mapping(collection, source):
    files = write_scenes(source, 3)
    collection.ingest(source, labels={files[0]: "cat", "boxes/1.jpg": 7, "2.jpg": None}, fit=False)
    assert list(map(held(collection).get, map(str, files))) == ["cat", "7", None]
    assert collection.label_from(pandas.Series({"2.jpg": "dog"}), fit=False) == 1


def test_results_as_tables(store, scenes, source):
    collection, query = Collection(store), scenes / "lines/2.jpg"
    shutil.copy(query, source / os.fsdecode(b"\xe9.jpg"))
    (source / "bad.jpg").write_text("no")
    collection.ingest(source)
    table = collection.search([query, source / "bad.jpg"], 3).to_pandas()
    assert (table["group"].tolist(), table["rank"][:3].tolist()) == ([1, 1, 1, 2], [1, 2, 3])
    assert (table["score"][0], table["query"][0]) == (1, str(query))
    assert "bad.jpg" in table["error"][3]
    table = collection.duplicates().to_arrow().to_pydict()
    assert (table["group_kind"], table["kind"]) == (["identical"] * 2, ["keeper", "identical"])
    assert f"{source}/\\xe9.jpg" in table["path"]
    assert collection.classify(query, top=2).to_pandas()[["rank", "label"]].values[0].tolist() == [1, "lines"]
    assert len(collection.clusters(3).to_pandas()) == len(collection.list().to_pandas()) == 61
    assert "confidence" in collection.predict()[:0].to_pandas()
    assert pickle.loads(pickle.dumps(collection.list())) == collection.list()


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = []
        self.feed(page)

    def handle_starttag(self, tag, _):
        self.names.append(tag)


def test_results_show_their_pictures(store, scenes, source):
    collection = Collection(store)
    collection.ingest(save(scene(70), source / '"><script>/a.jpg'), labels="folders", fit=False)
    shown = {4: collection.search(scene(1), 4), 1: collection.classify(scenes / "lines/2.jpg"), 60: collection.list()}
    for count, results in shown.items():
        tags = Tags(results._repr_html_()).names
        assert (tags.count("img"), "script" in tags) == (count, False)


def test_the_descriptor_takes_and_gives_frames(scenes):
    files = sorted(scenes.glob("*/*.jpg"))[::4]
    frame = pandas.DataFrame({"path": list(map(str, files))}, index=range(100, 115))
    descriptor = SceneDescriptor().set_output(transform="pandas")
    table = descriptor.fit_transform(frame)
    assert (list(table.index), list(table.columns)) == (list(frame.index), list(descriptor.get_feature_names_out()))
    assert descriptor.transform([Image.open(files[0])]).values[0] == pytest.approx(table.values[0], abs=0.02)
    labels = [file.parent.name for file in files]
    assert make_pipeline(descriptor, HIKClassifier()).fit(frame, labels).predict(frame).tolist() == labels
