"""Label files as spreadsheets and people save them."""

import os

import pytest
from pictures import save, scene
from product import held

from scenedex import Collection, ScenedexError

CLEAN = "path,label\na/1.jpg,007\nb/1.jpg,café\nb/2 x.jpg,two words\n"
LABELS = {"a/1.jpg": "007", "b/1.jpg": "café", "b/2 x.jpg": "two words"}
FORMS = {
    "clean": CLEAN.encode(),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "old mac lines": CLEAN.replace("\n", "\r").encode(),
    "title row": ("Holiday labels, 2026\n,\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,\n").encode(),
    "header case": CLEAN.replace("path,label", "File Name,LABEL").encode(),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n ").encode(),
    "no-break spaces": CLEAN.replace("two words", "two\xa0words").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "no header": CLEAN.partition("\n")[2].encode(),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()).encode(),
    "more columns": "n,label,path,\n1,007,a/1.jpg,\n2,cafe\u0301,./b/1.jpg,\n3,two words,2 x.jpg,\n".encode(),
}


@pytest.fixture
def images(source):
    for seed, name in enumerate(LABELS):
        save(scene(seed), source / name)
    return source


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(form, collection, images, tmp_path):
    (tmp_path / "labels.csv").write_bytes(FORMS[form])
    assert collection.ingest(images, labels=tmp_path / "labels.csv", fit=False).unmatched_labels == []
    assert {os.path.relpath(path, images): label for path, label in held(collection).items()} == LABELS


def test_rows_that_match_no_image_are_reported(collection, images, tmp_path):
    (tmp_path / "labels.csv").write_text(CLEAN + "gone.jpg,x\n")
    assert collection.ingest(images, labels=tmp_path / "labels.csv", fit=False).unmatched_labels == ["line 5: gone.jpg"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (b"path,label\n1.jpg,x\n", "line 2: 1.jpg could be"),
        (b"path,label\na/1.jpg,x\na/1.jpg,y\n", "line 3.*on line 2"),
        (b"path,label\na/1.jpg,sea, calm\n", "line 2.*quotes"),
        (b'path,label\na/1.jpg,"sea\nb/1.jpg,land\n', "line 2.*quote"),
        (b"path,label\na/1.jpg,x\nb/1.jpg;y\n", "line 3.*not split"),
        (b"", "two columns"),
    ],
)
def test_what_is_ambiguous_is_refused(data, cause, images, tmp_path):
    collection = Collection(tmp_path / "store")
    collection.ingest(images, fit=False)
    (tmp_path / "labels.csv").write_bytes(data)
    with pytest.raises(ScenedexError, match=f"labels.csv.*{cause}"):
        collection.label_from(tmp_path / "labels.csv")
    assert collection.status().labels == {}
