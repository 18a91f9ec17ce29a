"""The kernels against their plain twins."""

import sqlite3

import cv2
import numpy as np
import oracles
import pytest
from pictures import photo, scene

from scenedex import CornerSettings, features
from scenedex_storage.format.columns import Ragged
from scenedex_workers.vision import corners, matching, segmentation
from scenedex_workers.vision.harris import harris
from scenedex_workers.vision.resizing import resize


def gray(image):
    return np.asarray(image.convert("L").resize((256, 256)))


@pytest.mark.parametrize("name", ["mct", "mct9", "lmbp_lt", "llbp"])
@pytest.mark.parametrize("levels", [2, 5, 256])
def test_codes_equal_the_oracle_bit_for_bit(name, levels):
    generator = np.random.default_rng(levels)
    noise = [generator.integers(0, levels, shape) * (255 // (levels - 1)) for shape in [(9, 9), (31, 64), (70, 13)]]
    for image in [*(each.astype(np.uint8) for each in noise), gray(photo())]:
        assert np.array_equal(getattr(features, name)(image), getattr(oracles, name)(image))


@pytest.mark.parametrize("size", [(256, 256), (256, 171), (640, 1), (7, 427)])
def test_shrinking_averages_over_areas(size):
    for image in (np.asarray(photo()), np.asarray(photo().convert("L"))):
        theirs = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        assert abs(resize(image, *size).astype(int) - theirs).max() <= 1


def test_census_of_a_literal_window():
    window = np.array([[9, 1, 9], [1, 5, 1], [1, 1, 9]], np.uint8)
    assert features.mct(window)[1, 1] == 0b10101


@pytest.mark.parametrize("image", [photo(), photo("flower.jpg"), scene(2)], ids=["temple", "flower", "lines"])
def test_descriptor_blocks_match_the_oracle(image):
    ours, plain = features.describe(gray(image)), oracles.describe(gray(image))
    assert ours.keys() == plain.keys()
    assert np.linalg.norm(ours["gist"] - plain["gist"]) < 0.02 * np.linalg.norm(plain["gist"])
    for name in plain.keys() - {"gist"}:
        np.testing.assert_allclose(ours[name], plain[name], rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["china.jpg", "flower.jpg"])
def test_segmentation_agrees_with_a_plain_mean_shift(name):
    """Corners come from the painted regions, so their colours are compared, in units of the colour bandwidth."""
    luv = segmentation.correct_illumination(segmentation.to_luv(np.asarray(photo(name).resize((256, 171)))))
    labels, colours = segmentation.regions(segmentation.mean_shift(luv, 2, 3.0), 3.0, 4)
    plain = oracles.painted(oracles.mean_shift(luv, 2, 3.0), 3.0, 4)
    assert np.median(np.linalg.norm(colours[labels] - plain, axis=2)) < 1.5
    assert np.bincount(labels.ravel()).min() >= 4


def test_regions_equal_the_oracle_on_the_same_modes():
    modes = segmentation.mean_shift(segmentation.to_luv(np.asarray(photo().resize((128, 85)))), 2, 3.0)
    labels, colours = segmentation.regions(modes, 3.0, 4)
    assert (np.linalg.norm(colours[labels] - oracles.painted(modes, 3.0, 4), axis=2) < 0.05).mean() > 0.98


def test_luv_equals_the_oracle():
    rgb = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    rgb[0] //= 12  # Lightness is linear near black.
    np.testing.assert_allclose(segmentation.to_luv(rgb), oracles.luv(rgb), atol=0.05)


def test_harris_equals_opencv():
    image = gray(photo()).astype(np.float32)
    theirs = cv2.cornerHarris(image, 3, 3, 0.04)[2:-2, 2:-2] * 12**4
    np.testing.assert_allclose(harris(image)[2:-2, 2:-2], theirs, atol=1e-4 * theirs.max())


def rectangle(left, top, right, bottom):
    """The picture, and its corners in reading order."""
    image = np.full((504, 756, 3), 230, np.uint8)
    image[top:bottom, left:right] = (160, 20, 20)
    return image, [(left, top), (right, top), (left, bottom), (right, bottom)]


def assert_corners(found, expected):
    """Corners are found at a third of the frame's size, so 5 pixels here is less than 2 there."""
    assert len(found) == len(expected)
    assert abs(found.astype(int) - expected).max() <= 5


def test_a_small_rectangle_has_four_corners():
    image, expected = rectangle(200, 150, 500, 220)
    assert_corners(features.corners(image), expected)


def test_a_large_rectangle_gains_two_corners_from_the_illumination_correction(monkeypatch):
    """A dark area that the closing's window (an eighth of the long side) fits into is taken for shade.

    Its middle is brightened, and segmentation cuts the ramp into steps. Two corners of those steps
    reach 1.7% of the strongest response, and the threshold is 0.5%.
    """
    image, expected = rectangle(200, 150, 500, 350)
    assert_corners(features.corners(image), [*expected[:2], (249, 193), (249, 310), *expected[2:]])
    monkeypatch.setattr(segmentation, "correct_illumination", lambda luv: luv)
    assert_corners(features.corners(image), expected)


@pytest.mark.parametrize("brightness", [1, 0.1])
def test_quick_corners_are_those_of_a_rectangle_in_any_light(brightness):
    image, expected = rectangle(189, 126, 504, 315)
    assert_corners(corners.quick_corners((image * brightness).astype(np.uint8)), expected)


@pytest.mark.parametrize("ink", [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)])
@pytest.mark.parametrize("ground", [0, 255])
def test_quick_corners_see_pure_colours_on_white_and_black(ink, ground):
    image = np.full((504, 756, 3), ground, np.uint8)
    image[126:315, 189:504] = ink
    assert matching.partnered(np.array(rectangle(189, 126, 504, 315)[1]), corners.quick_corners(image)).all()


def test_a_busy_picture_has_more_quick_corners_than_a_soft_one_and_a_flat_one_has_none():
    busy = np.asarray(photo().resize((256, 171)))
    pictures = busy, cv2.GaussianBlur(busy, (0, 0), 3), np.full_like(busy, 90), busy[:1, :1]
    counts = [len(corners.quick_corners(rgb)) for rgb in pictures]
    assert counts[0] > 32
    assert counts[1:] == [32, 0, 0]


def test_larger_regions_leave_fewer_colours():
    rgb = np.asarray(photo().resize((256, 171)))
    fine, coarse = (features.segment(rgb, CornerSettings(min_region=size)) for size in (30, 3000))
    assert len(np.unique(coarse.reshape(-1, 3), axis=0)) < len(np.unique(fine.reshape(-1, 3), axis=0)) / 5


def test_corner_scores_equal_the_papers_sql():
    generator = np.random.default_rng(0)
    sets = [generator.integers(0, (756, 504), (size, 2)).astype(np.uint16) for size in (150, 0, 1, 64, 65, 300)]
    stored, database = Ragged.of(sets), sqlite3.connect(":memory:")
    database.execute("CREATE TABLE corner (image, x, y)")
    rows = [(image, *point) for image, points in enumerate(sets) for point in points.tolist()]
    database.executemany("INSERT INTO corner VALUES (?, ?, ?)", rows)
    sql = """SELECT count(*), count(DISTINCT a.rowid) + count(DISTINCT c.rowid) FROM corner a, corner c
        WHERE a.image = ? AND c.image = ? AND a.x BETWEEN c.x - 20 AND c.x + 20 AND a.y BETWEEN c.y - 20 AND c.y + 20"""
    for query, points in enumerate(sets):
        pairs, partnered = np.array([database.execute(sql, (query, other)).fetchone() for other in range(6)]).T
        arguments = points, stored.values, stored.bounds, np.arange(6)
        assert matching.pair_counts(*arguments).tolist() == pairs.tolist()
        sizes = np.maximum(np.diff(stored.bounds) + len(points), 1)
        np.testing.assert_allclose(matching.matched_shares(*arguments), partnered / sizes)


def test_sketches_and_their_estimates_equal_the_oracle():
    generator = np.random.default_rng(0)
    sets = [generator.integers(0, (756, 504), (size, 2)).astype(np.uint16) for size in (150, 0, 1, 64, 300)]
    sets.append(np.array([(0, 0), (755, 0), (0, 503), (755, 503)], np.uint16))
    stored = Ragged.of(sets)
    sketches = matching.sketches(stored.values, stored.bounds)
    for points, sketch in zip(sets, sketches, strict=True):
        bits = np.unpackbits(sketch.view(np.uint8), bitorder="little").reshape(2, -1)
        assert np.array_equal(bits, np.pad(oracles.sketch(points), [(0, 0), (0, 10)]))
        estimates = matching.estimated_shares(points, sketches, stored.bounds)
        np.testing.assert_allclose(estimates, [oracles.estimated_share(points, other) for other in sets], rtol=1e-5)
        estimates = matching.estimated_pairs(points, sketches, stored.bounds)
        np.testing.assert_allclose(estimates, [oracles.estimated_pairs(points, other) for other in sets], rtol=1e-5)
