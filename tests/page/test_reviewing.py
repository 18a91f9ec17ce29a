"""The overview, and the review of duplicates."""

import csv
import re
import shlex
import shutil

from browsers import button
from pictures import save, scene
from playwright.sync_api import expect
from product import held, run

from scenedex import Collection, Filter


def test_findings_open_as_filters_and_are_dismissed(visit, site):
    page = visit(site.url, "#/overview")
    expect(page.locator(".bars a")).to_have_count(3)
    page.get_by_role("button", name=re.compile("udit")).click()
    page.get_by_role("link", name="1 blank").click()
    expect(page.get_by_role("option")).to_contain_text(["black.jpg"])
    button(page, "Choose all").click()
    button(page, "Dismiss").click()
    expect(page.get_by_role("link", name="blank")).to_have_text("blank 0")
    expect(page.get_by_role("option")).to_contain_text(["dealt with"])
    assert not site.collection.list(Filter(issue="blank"))


def test_a_cluster_is_labelled_in_one_go_and_no_label_is_overwritten(visit, site):
    page = visit(site.url, "#/overview")
    page.get_by_role("button", name=re.compile("Find clusters|Divide them again")).click()
    expect(page.locator(".cluster").first.get_by_role("button")).to_have_text(re.compile(r"Label [1-9]\d* unlabelled"))
    before, unlabelled = held(site.collection), site.collection.list(Filter(cluster=1, unlabelled=True))
    page.get_by_label("Label for cluster 1", exact=True).fill("first")
    page.keyboard.press("Enter")
    expect(page.locator(".cluster").first.get_by_role("button")).to_have_text("Label 0 unlabelled")
    assert held(site.collection) == before | {image.path: "first" for image in unlabelled}


def test_a_lasso_on_the_map_chooses_the_images_within_it(visit, site):
    page = visit(site.url, "#/overview")
    page.get_by_role("button", name=re.compile("Draw")).click()
    (canvas := page.get_by_label("Map of the images")).scroll_into_view_if_needed()
    points = page.request.get(f"{site.url}/api/map").json()
    button(page, "Lasso").click()
    box = canvas.bounding_box()
    middle, top, bottom = box["x"] + box["width"] / 2, box["y"] + 1, box["y"] + box["height"] - 1
    page.mouse.move(middle, top)
    page.mouse.down()
    for corner in ((middle, bottom), (box["x"] + 1, bottom), (box["x"] + 1, top)):
        page.mouse.move(*corner, steps=3)
    page.mouse.up()
    expect(page.locator("#chosen")).to_have_text(re.compile(r"^(\d+) of \1 chosen"))
    chosen = int(page.locator("#chosen").inner_text().split()[0])
    assert 0 < sum(x < 4980 for x in points["x"]) <= chosen <= sum(x < 5020 for x in points["x"]) < 210


def member(page, name):
    return page.locator(".card", has=page.locator(f"[title$='/{name}']"))


def test_decisions_are_stored_and_end_in_a_list_and_a_command(visit, serve, source, tmp_path):
    keeper = save(scene(0, size=(384, 288)), source / "a.jpg", quality=95)
    for number in range(130):
        shutil.copy(keeper, source / f"twin{number:03}.jpg")
    save(scene(1, size=(384, 288)), source / "b.jpg", quality=95)
    save(scene(1, size=(384, 288)).convert("L"), source / "grey.jpg")
    collection = Collection(tmp_path / "store")
    collection.ingest(source, fit=False)
    collection.label(source / "grey.jpg", "kept label", fit=False)
    page = visit(serve(tmp_path / "store").url, "#/duplicates")
    button(page, "Find duplicates").dblclick()
    expect(member(page, "grey.jpg")).to_contain_text("edited: stays unless dropped")
    expect(member(page, "grey.jpg").locator("dl")).to_contain_text("kept label")
    button(member(page, "grey.jpg"), "Drop").dblclick()
    button(member(page, "twin001.jpg"), "Keep").click()
    expect(page.locator("#notice")).to_have_text("Stored: keep twin001.jpg.")
    page.reload()
    expect(button(member(page, "twin001.jpg"), "Keep")).to_have_attribute("aria-pressed", "true")
    assert [job["kind"] for job in page.request.get(f"{page.url.partition('#')[0]}api/jobs").json()] == ["duplicates"]

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the list").click()
    with open(download.value.path()) as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), sorted(filter(None, (row["decision"] for row in rows)))) == (133, ["drop", "keep"])
    command = shlex.split(page.locator(".command").inner_text())
    assert run(*command[1:], cwd=tmp_path).returncode == 0
    collection.ingest(source, fit=False)
    assert held(collection) == {str(source / "twin001.jpg"): None, str(source / "b.jpg"): "kept label"}
    expect(member(page, "grey.jpg")).to_contain_text("gone or changed")


def test_no_duplicates_is_claimed_only_of_a_whole_and_current_search(visit, serve, source, tmp_path):
    first, collection = save(scene(0), source / "a.jpg"), Collection(tmp_path / "store")
    collection.ingest(source, fit=False)
    page = visit(serve(tmp_path / "store").url, "#/duplicates")
    claim = page.get_by_text("No picture is there twice")
    button(page, "Find duplicates").click()
    expect(claim).to_be_visible()
    shutil.copy(first, source / "b.jpg")
    collection.ingest(source, fit=False)
    expect(page.get_by_text("has not seen 1 image")).to_be_visible()
    expect(claim).to_have_count(0)
    source.rename(tmp_path / "unplugged")
    button(page, "Look again").click()
    expect(page.get_by_text("files are missing or changed")).to_be_visible()
    expect(claim).to_have_count(0)


def test_no_member_is_said_to_stay_once_the_keeper_is_dropped(visit, site):
    page = visit(site.url, "#/duplicates")
    page.locator("button.primary").click()
    button(page.locator(".card", has_text="keeper: stays"), "Drop").click()
    expect(page.locator(".card b")).to_have_text(["dropped", *[re.compile("to be compared again")] * 3])
