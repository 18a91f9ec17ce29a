"""The command line's contract."""

import subprocess
import sys

import pytest
from pictures import save, scene
from PIL import Image
from product import answer, run


def test_the_main_job(scenes, tmp_path):
    query, here = save(scene(100), tmp_path / "photo.jpg"), {"cwd": tmp_path}
    assert (
        answer("ingest", scenes, "--labels", "folders", **here).items()
        >= {"seen": 60, "added": 60, "removed": 0}.items()
    )
    assert answer("classify", "photo.jpg", **here)[0].items() >= {"path": str(query), "label": "boxes"}.items()
    [found] = answer("search", "photo.jpg", "-k", 3, **here)
    assert [set(match) for match in found["results"]] == [
        {"id", "path", "score", "label", "kind", "reason", "box", "query_box"}
    ] * 3
    assert answer("label", found["results"][0]["id"], "--as", "mine", "--no-fit", **here) == {"changed": 1}
    assert answer("remove", scenes / "lines", **here) == {"removed": 20}
    assert answer("fit", **here)["classes"] == 3
    assert answer("status", **here)["labels"] == {"blobs": 20, "boxes": 19, "mine": 1}
    assert answer("compact", **here)["shards_after"] == 1
    assert answer("verify", **here)["ok"]
    min((tmp_path / "scenedex-store/shards").iterdir()).unlink()
    assert run("verify", **here).returncode == 1


def test_listing_filtering_and_undoing(store, scenes):
    here = {"cwd": scenes, "env": {"SCENEDEX_STORE": str(store)}}
    [image] = answer("list", "--under", "boxes", "--sort", "-path", "--limit", 1, **here)
    assert (
        image.items()
        >= {"path": f"{scenes}/boxes/7.jpg", "label_source": "source", "split": None, "issues": []}.items()
    )
    assert image.keys() >= {"id", "label", "width", "height", "size", "format", "frames", "taken"}
    [found] = answer("search", "blobs/0.jpg", "--under", "lines", "--min-side", 100, "-k", 99, **here)
    assert [match["label"] for match in found["results"]] == ["lines"] * 20
    assert answer("label", "--rename", "blobs", "ovals", "--no-fit", **here) == {"changed": 20}
    assert answer("remove", "--label", "ovals", **here) == {"removed": 20}
    assert "removed 20 images" in run("history", **here).stdout
    assert [answer("undo", **here)["kind"] for _ in range(2)] == ["remove", "rename"]
    listed = run("list", "--label", "blobs", "--paths", **here).stdout.splitlines()
    assert listed == sorted(map(str, scenes.glob("blobs/*")))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("status", "60 images"),
        ("duplicates", "0 groups"),
        ("suspects", "suggested"),
        ("evaluate classify --repeats 1", "Mean per-class accuracy"),
        ("export catalog all.csv", "60 rows"),
    ],
)
def test_tables_for_people(built, tmp_path, command, shown):
    assert shown in run(*command.split(), "--store", built, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("ingest nowhere", 1, "nowhere does not exist"),
        ("ingest . --features best", 2, "no feature set 'best'"),
        ("ingest . --corners 1,2", 2, "four numbers"),
        ("search bad.jpg", 1, "bad.jpg: not a JPEG"),
        ("search bad.jpg -k 0", 2, "k must be"),
        ("search --text sea", 2, "image-text model"),
        ("status --store nowhere", 1, "no collection"),
        ("status --store s3://bucket", 2, "AWS_ACCESS_KEY_ID"),
        ("list --after yesterday", 2, "a day such as"),
        ("remove --containing= --unlabelled", 2, "--containing is empty"),
        ("remove --label a --label b", 2, "only once"),
        ("remove", 2, "give a filter"),
        ("undo", 1, "nothing to undo"),
        ("worker", 2, "needs --broker"),
        ("serve --host 0.0.0.0", 2, "SCENEDEX_TOKEN"),
    ],
)
def test_a_mistake_gets_one_clear_line(built, tmp_path, command, status, cause):
    (tmp_path / "bad.jpg").write_text("words")
    result = run(*command.split(), cwd=tmp_path, env={"SCENEDEX_STORE": str(built), "AWS_ACCESS_KEY_ID": ""})
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr


def test_an_ingest_that_reads_nothing_fails(source):
    (source / "bad.jpg").write_text("words")
    result = run("ingest", "--from-list", "-", input="bad.jpg\r\ngone.jpg\n", cwd=source)
    assert result.returncode == 1
    assert all(text in result.stderr for text in ("bad.jpg: not a JPEG", "gone.jpg: No such file"))


def test_reports_are_whole_and_keep_text_as_text(store, scenes, tmp_path):
    answer("label", scenes / "blobs", "--as", "<b>x</b>", "--store", store)
    for command in (
        ["search", scenes / "blobs/0.jpg"],
        ["evaluate", "search"],
        ["evaluate", "classify", "--repeats", 1],
    ):
        answer(*command, "--store", store, "--report", tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text()
        assert "&lt;b&gt;x&lt;/b&gt;" in page
        assert "<b>x</b>" not in page
        assert "data:image/jpeg" in page or "<polyline" in page


def test_a_report_or_a_drawing_replaces_only_its_own_kind(store, scenes, tmp_path):
    query, other = scenes / "blobs/0.jpg", save(scene(1), tmp_path / "photo.png")
    before = other.read_bytes()
    for command, own in (
        (["search", query, "--store", store, "--report"], "page"),
        (["explain", query, "--output"], "drawing.png"),
    ):
        refused = run(*command, other)
        assert (refused.returncode, other.read_bytes()) == (2, before)
        assert "photo.png exists" in refused.stderr
        assert [run(*command, tmp_path / own).returncode for _ in range(2)] == [0, 0]


def test_labels_outside_the_locale_are_shown(store, scenes):
    answer("label", scenes / "blobs", "--as", "海", "--no-fit", "--store", store)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "\\u6d77" in run("status", "--store", store, env=ascii_only).stdout


def test_explain_draws_a_picture(scenes, tmp_path):
    assert answer("explain", scenes / "boxes/1.jpg", cwd=tmp_path)["corners"] > 20
    assert Image.open(tmp_path / "explain.png").width > 1000


@pytest.mark.parametrize(("module", "unwanted"), [("scenedex.cli", "numpy"), ("scenedex_workers.tasks.query", "torch")])
def test_imports_stay_light(module, unwanted):
    code = f"import sys, {module}; sys.exit(bool({{{unwanted!r}, 'sklearn', 'celery'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
