"""Label files as spreadsheets and people save them."""

import io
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


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,breed\n2 x,cat\n", {}),
        ("image_name,tags\n2 x,cat\n", {}),
        ("image_name,sex,target\n2 x,f,cat\n", {}),
        ("id,img_name,label\n1,2 x.jpg,cat\n", {}),
        ('{"id": 1, "jpg": "2 x.jpg", "label": "cat"}', {}),
        ("Bild;Klasse\n2 x.jpg;cat\n", {}),
        ("b/2 x.jpg cat\n", {}),
        ("path label\nb/2 x.jpg  cat\n", {}),
        ('{"file_name": "b/2 x.jpg", "label": "cat", "boxes": []}\n\n', {}),
        ("id,breed,size\n2 x,cat,small\n", {"label_column": "breed"}),
        ("code,species\n2 x,cat\n", {"path_column": "code"}),
        ("2 x.jpg,3,cat\n", {"label_column": 3}),
    ],
)
def test_other_headings_and_forms(text, columns, collection, images):
    collection.ingest(images, fit=False)
    collection.label_from(io.BytesIO(text.encode()), fit=False, **columns)
    assert {path: label for path, label in held(collection).items() if label} == {f"{images}/b/2 x.jpg": "cat"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,breed,size\n1,a,b\n", "--label-column: 'breed', 'size'"),
        ("path,class,category,size\n1.jpg,a,b,c\n", "--label-column: 'class', 'category'$"),
        ("code,species\nx1,cat\n", "--path-column: 'code', 'species'"),
        ("Abyssinian_1 1 1 1\n", "--label-column: '2', '3', '4'"),
        ("image,split\na.jpg,train\n", "--label-column"),
        ("id,left,right,label\n1,a.jpg,b.jpg,c\n", "--path-column: 'left', 'right'"),
        ("id,path\n1,a.jpg\n", "--label-column"),
        ('{"file_name": "a.jpg", "label": ["a", "b"]}', "line 1.*no single label"),
        ('{"file_name": "a.jpg", "label": "a"}\n{"file', "line 2"),
        ('[\n {\n  "file_name": "a.jpg",\n  "label": "a"\n }\n]', "line 1.*JSON Lines"),
    ],
)
def test_a_choice_of_columns_is_named(text, message, collection):
    with pytest.raises(ScenedexError, match=message):
        collection.label_from(io.StringIO(text))


def test_an_exported_catalog_is_utf_8_and_labels_the_same_images(collection, source, tmp_path):
    file = save(scene(0), source / os.fsdecode(b"caf\xe9.jpg"))
    collection.ingest(source, labels={file: "cat"}, fit=False)
    collection.export("catalog", tmp_path / "all.csv")
    (tmp_path / "all.csv").write_text((tmp_path / "all.csv").read_text("utf-8").replace(",cat,", ",dog,"))
    collection.label_from(tmp_path / "all.csv", fit=False)
    assert held(collection) == {str(file): "dog"}
