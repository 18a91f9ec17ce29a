"""WebDataset shards, Parquet files, and the odd corners of zip and tar."""

import io
import json
import struct
import tarfile
import zipfile
import zlib

import inflate64
import pyarrow
import pyarrow.parquet
import pytest
from edits import jpeg
from pictures import scene
from product import counts, held, upload

from scenedex import ScenedexError

PICTURES = [jpeg(scene(seed)) for seed in range(4)]


def write_tar(path, members):
    """A member is bytes, or a link's type and target."""
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name.strip())
            if isinstance(content, bytes):
                entry.size = len(content)
            else:
                entry.type, entry.linkname = content
            archive.addfile(entry, io.BytesIO(content) if entry.size else None)


def write_zip(path, name, data, *, method=0, packed=None):
    """One member, whose name has these very bytes and no flag."""
    packed = data if packed is None else packed
    fields = struct.pack("<5H3L2H", 20, 0, method, 0, 33, zlib.crc32(data), len(packed), len(data), len(name), 0)
    local, central = b"PK\3\4" + fields + name + packed, b"PK\1\2\x14\0" + fields + bytes(14) + name
    path.write_bytes(local + central + b"PK\5\6" + struct.pack("<4H2LH", 0, 0, 1, 1, len(central), len(local), 0))


def below(collection, root):
    return {path.removeprefix(f"{root}/"): label for path, label in held(collection).items()}


def test_sidecars_give_labels(collection, source):
    members = {
        "a.cls": b"3\n",
        "a.jpg": PICTURES[0],
        "b.rgb.jpg": PICTURES[1],
        "b.json": b'{"label": "cat", "kind": "x"}',
    }
    write_tar(
        source / "pets.tar", members | {"c.jpg": PICTURES[2], "c.json": b"[1", "d.jpg": PICTURES[3], "d.cls": b"-1"}
    )
    collection.ingest(source, labels="folders", fit=False)
    assert below(collection, source / "pets.tar") == {"a.jpg": "3", "b.rgb.jpg": "cat", "c.jpg": None, "d.jpg": None}
    collection.ingest(source, labels="folders", label_column="kind", fit=False)
    assert below(collection, source / "pets.tar")["b.rgb.jpg"] == "x"


def test_a_repeated_key_keeps_its_own_label(collection, source):
    write_tar(source / "a.tar", {"x.jpg": PICTURES[0], "x.cls": b"0", "x.jpg ": PICTURES[1], "x.cls ": b"1"})
    collection.ingest(source, labels="folders", fit=False)
    assert below(collection, source / "a.tar") == {"x.jpg": "0", "x.jpg (2)": "1"}


def write_parquet(path):
    images = [
        {"bytes": data, "path": name} for data, name in zip(PICTURES, ["x/a.jpg", None, "a.jpg", None], strict=True)
    ]
    features = {"info": {"features": {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}}}
    table = pyarrow.table({"key": [b"k"] * 4, "picture": images, "label": [1, 0, -1, None]})
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": json.dumps(features)}), path, 3)


@pytest.mark.parametrize("where", ["folder", "s3", "cache"])
def test_parquet_gives_images_class_names_and_splits(where, collection, source, tmp_path, request):
    name = "train-00000-of-00001.parquet"
    write_parquet(tmp_path / "blobs/0a1b" if where == "cache" else source / name)
    if where == "cache":
        (source / name).symlink_to(tmp_path / "blobs/0a1b")
    pyarrow.parquet.write_table(pyarrow.table({"price": [1.5]}), source / "prices.parquet")
    root = upload(source, request.getfixturevalue("prefix")) if where == "s3" else source
    report = collection.ingest(root, labels="folders", fit=False)
    assert (counts(report), report.splits) == ({"added": 4, "skipped": 1}, {"train": 4})
    assert below(collection, f"{root}/{name}") == {"0/a.jpg": "dog", "1.jpg": "cat", "2/a.jpg": None, "3.jpg": None}
    assert counts(collection.ingest(root, labels="folders", fit=False)) == {"unchanged": 4, "skipped": 1}
    assert collection.export("folders", tmp_path / "out") == 2
    assert (tmp_path / "out/train/cat/1.jpg").read_bytes() == PICTURES[1]


def test_a_damaged_parquet_file_fails_by_name(collection, source):
    write_parquet(source / "a.parquet")
    (source / "a.parquet").write_bytes((source / "a.parquet").read_bytes()[:-20])
    [failure] = collection.ingest(source, fit=False).failures
    assert failure.path == str(source / "a.parquet")


def test_zip_names_in_utf_8_need_no_flag(collection, source, listener):
    write_zip(source / "a.zip", "forêt/1.jpg".encode(), PICTURES[0])
    collection.ingest(source, labels="folders", fit=False)
    assert (below(collection, source), listener.heard) == ({"a.zip/forêt/1.jpg": "forêt"}, [])


def test_zip_names_in_another_encoding(collection, source, listener, tmp_path):
    write_zip(source / "a.zip", "表紙/1.jpg".encode("cp932"), PICTURES[0])
    collection.ingest(source, labels="folders", fit=False)
    assert listener.has_heard("a.zip.*--zip-encoding")
    collection.ingest(source, labels="folders", zip_encoding="cp932", prune=True, fit=False)
    assert below(collection, source) == {"a.zip/表紙/1.jpg": "表紙"}
    collection.export("folders", tmp_path / "out")
    assert (tmp_path / "out/表紙/1.jpg").read_bytes() == PICTURES[0]
    with pytest.raises(ScenedexError, match="no text encoding"):
        collection.ingest(source, zip_encoding="klingon")


def test_deflate64(collection, source):
    deflater = inflate64.Deflater()
    data = PICTURES[0] + bytes(100_000)  # Its long runs are no valid plain deflate.
    packed = deflater.deflate(data) + deflater.flush()
    write_zip(source / "good.zip", b"1.jpg", data, method=9, packed=packed)
    write_zip(source / "lying.zip", b"1.jpg", data[:9000], method=9, packed=packed)
    write_zip(source / "other.zip", b"1.jpg", data, method=98)
    causes = sorted(failure.cause for failure in collection.ingest(source, fit=False).failures)
    assert below(collection, source) == {"good.zip/1.jpg": None}
    assert causes == ["the member is damaged", "zip compression method 98 is not supported; unpack the zip"]
    assert zipfile.ZipFile(source / "good.zip").infolist()[0].compress_type == 9


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_links_inside_a_tar(name, collection, source):
    links = {"hard/2.jpg": (tarfile.LNKTYPE, "./raw/1.jpg"), "soft/3.jpg": (tarfile.SYMTYPE, "../raw/1.jpg")}
    write_tar(source / name, {"./raw/1.jpg": PICTURES[0], **links, "4.jpg": (tarfile.SYMTYPE, "/raw/1.jpg")})
    assert counts(collection.ingest(source, labels="folders", fit=False)) == {"added": 3, "failed": 1}
    assert below(collection, source / name) == {"raw/1.jpg": "raw", "hard/2.jpg": "hard", "soft/3.jpg": "soft"}
