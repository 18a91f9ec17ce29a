"""The grid: choosing, labelling, saving and undoing."""

import re

import pytest
from browsers import MARKUP, Held, button
from playwright.sync_api import expect
from product import held

from scenedex import Filter

PILE = "#/browse?unlabelled=true"


def cell(page, index):
    return page.locator(f"#cell-{index}")


def grid(visit, site, address=PILE, **options):
    page = visit(site.url, address, **options)
    expect(cell(page, 0).locator("img")).to_be_visible()
    return page


def path_at(page, index):
    return cell(page, index).locator("small").get_attribute("title")


def saved(page):
    expect(page.locator("#saving")).to_be_empty()


def labels(site):
    return {label: count for label, count in site.collection.status().labels.items() if count != 20}


def test_choosing_by_click_shift_drag_and_all(visit, site):
    page = grid(visit, site)
    chosen = page.locator("#chosen")
    cell(page, 1).click()
    cell(page, 4).click(modifiers=["Shift"])
    cell(page, 2).click()
    expect(chosen).to_have_text("3 of 150 chosen")
    page.keyboard.press("Escape")
    cell(page, 0).drag_to(cell(page, 8))  # Six columns: three of them, in two rows.
    assert [each.get_attribute("id") for each in page.locator("[aria-selected=true]").all()] == [
        f"cell-{at}" for at in (0, 1, 2, 6, 7, 8)
    ]
    page.keyboard.press("Control+a")
    page.keyboard.type(f"x{MARKUP}\n")
    expect(page.get_by_role("link", name="Unlabelled")).to_have_text("Unlabelled 0")
    assert labels(site) == {f"x{MARKUP}": 150}
    page.keyboard.press("Control+z")
    expect(page.get_by_role("link", name="Unlabelled")).to_have_text("Unlabelled 150")
    assert not labels(site)


def test_labelled_images_stay_in_place_and_none_is_skipped(visit, site):
    page, order = grid(visit, site), [image.path for image in site.collection.browse(label="", limit=None).images]
    cell(page, 0).click()
    cell(page, 17).click(modifiers=["Shift"])
    page.keyboard.press("2")
    expect(page.get_by_text("Now 132 fit this view")).to_be_visible()
    page.keyboard.press("End")
    expect(cell(page, 149).locator("img")).to_be_visible()
    assert (path_at(page, 149), page.get_by_role("option").count() < 50) == (order[149], True)
    page.keyboard.press("Home")
    expect(cell(page, 17)).to_contain_text("boxes")
    assert path_at(page, 18) == order[18]
    button(page, "Update the view").click()
    expect(page.locator("#chosen")).to_have_text("132 images")


def test_number_keys_keep_their_labels_and_letters_are_no_shortcuts(visit, site):
    page = grid(visit, site)
    page.keyboard.type("alas")
    expect(page.get_by_label("Label to give")).to_have_value("alas")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_have_text("Choose some images first.")
    cell(page, 0).click()
    button(page, "Apply").click()
    saved(page)
    page.reload()
    expect(page.locator("button.key")).to_have_text(["1 blobs", "2 boxes", "3 lines", "4 alas"])
    cell(page, 0).click()
    for key in ("1", "4", "ArrowLeft", "ArrowLeft", "Backspace"):
        page.keyboard.press(key)
    saved(page)
    assert [held(site.collection)[path_at(page, at)] for at in (0, 1, 2)] == [None, "alas", None]


def test_typing_goes_on_while_a_refit_ends(visit, site):
    page = grid(visit, site)
    fit = Held(page, "**/api/fit")
    button(page, "Refit").click()
    cell(page, 0).click()
    page.keyboard.type("sea")
    fit.next().continue_()
    expect(page.locator("#accuracy")).to_be_visible()
    page.keyboard.type("side\n")
    saved(page)
    assert labels(site) == {"seaside": 1}


@pytest.mark.parametrize("name", ["2 boxes", "Remove", "Accept guesses"])
def test_a_double_click_edits_once_and_nothing_chosen_edits_nothing(name, visit, site):
    page = grid(visit, site, "#/browse?show=guesses")
    button(page, name).click(force=True)
    page.get_by_role("listbox").press("2")
    page.get_by_role("listbox").press("End")
    button(page, name).dblclick()
    expect(page.locator("#notice")).to_contain_text("1 image")
    assert [edit.images for edit in site.collection.history()] == [1]


def test_a_slow_save_shows_at_once_and_a_cut_one_is_kept(visit, site):
    page = grid(visit, site)
    saves = Held(page, "**/api/labels")
    cell(page, 0).click()
    for key in "12":
        page.keyboard.press(key)
    expect(page.locator(".unsaved")).to_have_text([re.compile("blobs"), re.compile("boxes")])
    saves.next().abort()
    expect(page.get_by_role("alert")).to_contain_text("Not saved: 1 image labelled blobs, and 1 later edit")
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.dismiss()))
    page.evaluate("setTimeout(() => location.reload())")
    while not warnings:
        page.wait_for_timeout(20)
    assert (warnings, labels(site), saves.routes) == (["beforeunload"], {}, [])
    saves.release()
    button(page, "Try again").click()
    expect(page.locator(".unsaved")).to_have_count(0)
    assert labels(site) == {"blobs": 21, "boxes": 21}


def test_a_failed_save_gives_the_selection_back(visit, site):
    page = grid(visit, site)
    saves = Held(page, "**/api/labels")
    cell(page, 0).drag_to(cell(page, 2))
    button(page, "3 lines").click()
    saves.next().fulfill(status=503, json={"error": "the store is away"})
    expect(page.get_by_role("alert")).to_contain_text("the store is away")
    button(page, "Discard").click()
    expect(page.locator("#chosen")).to_have_text("3 of 150 chosen")
    expect(cell(page, 0)).to_contain_text("no label")


def test_an_undo_whose_answer_is_lost_undoes_one_edit(visit, site):
    page = grid(visit, site)
    cell(page, 0).click()
    page.keyboard.type("12")
    saved(page)
    undos = Held(page, "**/api/undo*")
    button(page, "Undo").dblclick()
    (lost := undos.next()).fetch()
    lost.abort()
    undos.release()
    button(page, "Try again").click()
    expect(page.locator("#notice")).to_contain_text("Undone: labelled 1 image as 'boxes'")
    assert labels(site) == {"blobs": 21}


def test_another_clients_edit_is_neither_overwritten_nor_undone_unseen(visit, site):
    page = grid(visit, site, "#/browse?show=guesses")
    page.keyboard.press("End")
    expect(cell(page, 149).locator(".hint")).to_contain_text("%")
    cell(page, 148).click()
    cell(page, 149).click()
    accepts, theirs = Held(page, "**/accept"), path_at(page, 149)
    page.keyboard.press("0")
    site.collection.label(theirs, "theirs", fit=False)
    accepts.next().continue_()
    expect(page.locator("#notice")).to_contain_text("1 image labelled as guessed. Each other")
    assert held(site.collection)[theirs] == "theirs"
    site.collection.label(theirs, "again", fit=False)
    page.keyboard.press("Control+z")
    expect(page.get_by_role("dialog")).to_contain_text("as 'again'")
    assert len(site.collection.history()) == 3
    button(page, "Undo the newest").click()
    expect(page.get_by_role("dialog")).not_to_contain_text("as 'again'")


def test_all_guesses_are_listed_after_one_job(visit, site):
    page = grid(visit, site, "#/browse?show=guesses")
    confidences = {each.path: each.confidence for each in site.collection.predict()}
    assert [confidences[path_at(page, at)] for at in range(12)] == list(confidences.values())[:12]
    jobs = page.request.get(f"{site.url}/api/jobs").json()
    page.reload()
    expect(page.locator("#chosen")).to_have_text("150 images")
    expect(cell(page, 0)).to_contain_text("unknown")
    assert page.request.get(f"{site.url}/api/jobs").json() == jobs


def test_old_guesses_do_not_bring_a_renamed_label_back(visit, site):
    page = grid(visit, site, "#/browse?show=guesses")
    Held(page, "**/api/fit")
    button(page, "Rename…").click()
    page.get_by_label("New name").fill("round " * 30)
    page.keyboard.press("Enter")
    expect(page.locator("button.key").first).to_contain_text("1 round")
    assert page.get_by_role("listbox").bounding_box()["y"] < 170
    button(page, "Choose all").click()
    button(page, "Accept guesses").click()
    saved(page)
    assert "blobs" not in site.collection.status().labels
    assert labels(site)["lines"] > 50


def test_counts_follow_the_filters_and_the_order(visit, site):
    page = grid(visit, site, "#/browse")
    page.get_by_label("Path contains").fill("/1")
    page.keyboard.press("Enter")
    for label in ("lines", "boxes"):
        size = len(site.collection.list(Filter(containing="/1", label=label)))
        expect(link := page.get_by_role("link", name=label)).to_have_text(f"{label} {size}")
        link.click()
        expect(page.locator("#chosen")).to_contain_text(f"{size} image")
    page.get_by_label("Order").select_option("-size")
    [largest] = site.collection.list(Filter(containing="/1", label="boxes"), sort="-size", limit=1)
    expect(cell(page, 0).locator("small")).to_have_attribute("title", largest.path)
    page.goto(f"{site.url}/#/browse?label=gone")
    expect(page.get_by_text("No image has the label “gone” any more")).to_be_visible()


def test_back_restores_the_scroll_position_and_the_selection(visit, site):
    page = grid(visit, site)
    page.keyboard.press("End")
    button(page, "Choose none").click()
    expect(button(page, "Choose all")).to_be_focused()
    cell(page, 147).click()
    page.get_by_role("link", name="Activity").click()
    page.go_back()
    expect(cell(page, 147)).to_be_in_viewport()
    expect(cell(page, 147)).to_have_attribute("aria-selected", "true")


def test_the_large_view(visit, site):
    page = grid(visit, site, "#/browse?sort=-pixels")
    cell(page, 0).dblclick()
    dialog, picture = page.get_by_role("dialog"), page.locator(".stage img")
    expect(dialog).to_contain_text("600 × 900")  # noqa: RUF001
    expect(picture).to_have_js_property("naturalHeight", 900)
    button(page, "Zoom in").click()
    expect(picture).to_have_attribute("style", re.compile(r"scale\(1.5\)"))
    page.keyboard.press("3")
    expect(dialog).to_contain_text("2 of 210")
    saved(page)
    assert held(site.collection)[str(site.pile / "portrait.heic")] == "lines"
    away = site.pile.rename(site.pile.with_name("away"))
    try:
        button(page, "Next").click()
        expect(dialog).to_contain_text("The file is away")
        expect(picture).to_have_js_property("naturalWidth", 256)
    finally:
        away.rename(site.pile)
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_focused()


def test_the_controls_stay_in_sight_on_a_phone(visit, site):
    page = grid(visit, site, viewport={"width": 320, "height": 640}, has_touch=True)
    page.get_by_role("listbox").evaluate("grid => grid.scrollTop = 1e6")
    cell(page, 149).tap()
    expect(button(page, "boxes")).to_be_in_viewport()
    button(page, "boxes").tap()
    saved(page)
    button(page, "Filters").tap()
    page.get_by_role("link", name="boxes").tap()
    expect(page.locator("#chosen")).to_have_text("21 images")


def test_a_restart_of_the_server_loses_no_label(visit, serve, store):
    server = serve(store)
    page = visit(server.url, "#/browse")
    expect(cell(page, 0).locator("img")).to_be_visible()
    server.kill()
    cell(page, 0).click()
    page.keyboard.type("new\n")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    server.start()
    button(page, "Try again").click()
    expect(page.get_by_role("link", name="new")).to_have_text("new 1")
    page.get_by_role("listbox").press("End")
    expect(cell(page, 59).locator("img")).to_be_visible()


def test_only_what_was_chosen_by_hand_is_added_to(visit, site):
    page = grid(visit, site)
    cell(page, 9).click(modifiers=["Shift"])
    page.keyboard.press("1")
    cell(page, 3).click()
    cell(page, 5).dblclick()
    page.keyboard.press("Escape")
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    assert [each.get_attribute("id") for each in page.locator("[aria-selected=true]").all()] == [
        "cell-3",
        "cell-5",
        "cell-6",
    ]
    assert [edit.images for edit in site.collection.history()] == [1]


def test_a_label_is_typed_after_a_button_and_may_start_with_digits(visit, site):
    page = grid(visit, site)
    cell(page, 0).click()
    page.keyboard.type("12")
    saved(page)
    button(page, "Undo").click()
    expect(cell(page, 1)).to_have_attribute("aria-selected", "true")
    page.keyboard.type("red double decker\n")
    button(page, "Choose all").click()
    page.keyboard.type("2024 garden\n")
    expect(page.locator("#notice")).to_contain_text("148 images labelled 2024 garden. Each other no longer fits")
    assert labels(site) == {"blobs": 21, "red double decker": 1, "2024 garden": 148}


def test_a_lost_answer_is_still_this_tabs_edit_and_no_other_is(visit, site):
    page = grid(visit, site)
    saves = Held(page, "**/api/labels")
    cell(page, 0).click()
    page.keyboard.press("1")
    (lost := saves.next()).fetch()
    lost.abort()
    saves.release()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.keyboard.press("Control+z")
    expect(page.locator("#notice")).to_contain_text("Undone")
    assert not labels(site)

    saves = Held(page, "**/api/labels")
    page.keyboard.press("1")
    answer = (slow := saves.next()).fetch()
    site.collection.label(site.pile / "black.jpg", "theirs", fit=False)
    slow.fulfill(response=answer)
    page.keyboard.press("Control+z")
    expect(page.get_by_role("dialog")).to_contain_text("theirs")
    assert labels(site) == {"blobs": 21, "theirs": 1}


def test_a_key_follows_a_slow_rename_and_its_undo(visit, site):
    page = grid(visit, site)
    renames = Held(page, "**/api/labels/rename")
    button(page, "Rename…").click()
    page.get_by_label("New name").fill("round")
    page.keyboard.press("Enter")
    cell(page, 0).click()
    page.keyboard.press("1")
    renames.next().continue_()
    saved(page)
    assert labels(site) == {"round": 21}
    for _ in range(2):
        page.keyboard.press("Control+z")
    expect(page.locator("button.key")).to_have_text(["1 blobs", "2 boxes", "3 lines"])


def test_back_clears_a_filters_field(visit, site):
    page = grid(visit, site)
    page.get_by_label("Path contains").fill("temple")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen")).to_have_text("4 images")
    page.go_back()
    expect(page.get_by_label("Path contains")).to_have_value("")
