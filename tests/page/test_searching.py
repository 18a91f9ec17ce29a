"""The search view."""

import re
from importlib.util import find_spec

import pytest
from browsers import Held, button, hand_over
from edits import cropped, jpeg
from junk import junk
from pictures import photo, save, scene
from playwright.sync_api import expect
from product import require

from scenedex import Collection


def results(page):
    return page.locator("#results .card")


def test_an_upload_shows_that_it_is_searched_for_and_outlasts_a_reload(visit, site):
    page = visit(site.url)
    page.get_by_text("Search by words").click()
    expect(page.get_by_text("scenedex fit --model")).to_be_visible()
    searches = Held(page, "**/api/search*")
    page.locator("input[type=file]").set_input_files(site.pile / "portrait.heic")
    expect(page.locator("#searching")).to_have_text("Searching…")
    searches.release()
    for _ in range(2):
        expect(results(page).first).to_contain_text("1.000 portrait.heic")
        expect(page.get_by_alt_text("The query")).to_have_js_property("naturalHeight", 768)
        page.reload()
    page.get_by_label("Method").select_option("corners")
    button(page, "Corners").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("A green dot has a partner")
    assert page.locator(".marked svg").first.get_attribute("viewBox") == "0 0 600 900"


def test_drops_pastes_and_what_is_no_image(visit, site):
    page = visit(site.url)
    expect(page.locator(".card").first).to_be_visible()
    for kind, seed, label in (("drop", 400, "boxes"), ("paste", 401, "lines")):
        hand_over(page, kind, jpeg(scene(seed)))
        expect(page.locator("#scene b")).to_contain_text(label)
    hand_over(page, "drop", b"words", "note.jpg")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("note.jpg: not a JPEG")
    hand_over(page, "drop", b"", "holiday")
    expect(page.locator(".alerts")).to_contain_text("holiday is a folder")


def test_copies_come_first_with_boxes(visit, site):
    page = visit(site.url)
    expect(page.locator(".card").first).to_be_visible()
    hand_over(page, "drop", jpeg(cropped(photo(), 0.25, 0.25, 1, 1)))
    box = page.locator("#copies .card", has_text="temple.jpg").locator("rect")
    expect(box).to_be_visible()
    assert float(box.get_attribute("x")) == pytest.approx(photo().width / 4, abs=6)


def test_it_says_when_nothing_is_close(visit, serve, built):
    page = visit(serve(built).url)
    expect(page.locator(".card").first).to_be_visible()
    hand_over(page, "drop", jpeg(scene(400)))
    expect(page.get_by_role("heading", name="Images that look alike")).to_be_visible()
    hand_over(page, "drop", jpeg(next(image for name, image in junk(1, 0).items() if "page" in name)))
    expect(page.get_by_role("heading", name="Nothing is close")).to_be_visible()


def test_quick_marks_add_up_and_focus_stays(visit, site):
    page = visit(site.url, f"#/search?id={site.collection.list()[0].id}")
    expect(results(page)).to_have_count(42)
    searches = Held(page, "**/api/search*")
    for index in (5, 6, 7):
        button(page, "More").nth(index).click()
    expect(button(page, "Clear 3 marks")).to_be_visible()
    searches.release()
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    unwanted = results(page).nth(9).locator("small").get_attribute("title")
    button(page, "Less").nth(9).press("Enter")
    expect(page.get_by_title(unwanted)).to_have_count(0)
    expect(button(page, "Less").nth(9)).to_be_focused()
    button(page, "Show more").press("Enter")
    expect(results(page)).to_have_count(84)
    expect(button(page, "Show more")).to_be_focused()
    page.get_by_label("Label").focus()
    page.keyboard.type("box", delay=150)
    expect(results(page).locator("b")).to_have_text([re.compile("boxes")] * 20)


def test_a_saved_address_outlasts_its_label_and_its_images(visit, site):
    first, second, third = (image.id for image in site.collection.list(limit=3))
    site.collection.remove(second)
    page = visit(site.url, f"#/search?id={first}&label=gone&liked={second}&liked={third}")
    expect(button(page, "Clear 1 mark")).to_be_visible()
    expect(results(page)).to_have_count(42)
    expect(page.get_by_text("No image has the label “gone” any more")).to_be_visible()
    page.goto(f"{site.url}/#/search?id={second}")
    expect(page.get_by_text("That image has left the collection")).to_be_visible()


def test_words_and_suggestions(visit, serve, source, tmp_path):
    require(find_spec("torch") and find_spec("transformers"), 'the deep extra: pip install ".[deep]"')
    for name in ("china.jpg", "flower.jpg"):
        save(photo(name), source / name)
    collection = Collection(tmp_path / "store", workers=1)
    collection.ingest(source, model="google/siglip-base-patch16-224")
    page = visit(serve(tmp_path / "store").url)
    page.get_by_label("Words").fill("a flower")
    page.keyboard.press("Enter")
    expect(results(page).first).to_contain_text("flower.jpg", timeout=120_000)
    page.get_by_role("link", name="Images", exact=True).click()
    page.get_by_label("Suggest images for").fill("flower, submarine")
    page.keyboard.press("Enter")
    expect(page.get_by_role("option")).to_have_text([re.compile(r"flower\?flower.jpg")])
    button(page, "Choose all").click()
    button(page, "Accept guesses").click()
    expect(page.locator("#notice")).to_contain_text("1 image")
    assert collection.status().labels == {"flower": 1}
