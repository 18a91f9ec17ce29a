import numpy as np
import pytest
from edits import scaled
from pictures import photo, scene
from PIL import Image

from scenedex_workers.duplicates import index
from scenedex_workers.vision import warps
from scenedex_workers.vision.alignment import align
from scenedex_workers.vision.keypoints import MIRROR, keypoints
from scenedex_workers.vision.voting import _FARTHEST, Postings, _matches


def gray(image):
    return np.asarray(image.convert("L"))


def share_near(codes, others):
    return (np.bitwise_count(codes[:, None] ^ others).min(axis=1) <= 4).mean()


def test_codes_outlast_turns_and_tone_and_a_mirror_flips_fixed_bits():
    image = gray(scaled(photo(), 0.4))
    codes = keypoints(image).codes
    assert len(codes) > 140
    assert share_near(codes, keypoints(np.ascontiguousarray(np.rot90(image))).codes) > 0.95
    assert share_near(codes, keypoints(image // 2 + 40).codes) > 0.9
    mirrored = keypoints(np.ascontiguousarray(image[:, ::-1])).codes
    assert share_near(codes, mirrored ^ MIRROR) > 0.95
    assert share_near(codes, mirrored) < 0.05


def test_a_flat_picture_has_no_corners():
    assert len(keypoints(np.full((100, 200), 90, np.uint8)).codes) == 0


def test_the_index_finds_what_a_scan_does():
    random = np.random.default_rng(0)
    queries = random.integers(0, 2**64, 300, np.uint64)
    noise = np.packbits(random.random((3000, 64)) < 0.15, axis=1).view(np.uint64).ravel()
    codes, rows = np.tile(queries, 10) ^ noise, random.integers(0, 50, 3000)
    postings, allowed = Postings.of(codes, rows, np.zeros((3000, 4), np.uint8), np.ones((50, 2))), np.arange(50) % 5 > 0
    ours, theirs, _ = _matches(queries, postings.codes, postings.starts, postings.rows, allowed, 32)
    differences, bits = queries[:, None] ^ postings.codes, int(np.log2(len(postings.starts) - 1))
    near = (np.bitwise_count(differences) <= _FARTHEST) & (np.bitwise_count(differences >> np.uint64(64 - bits)) <= 1)
    expected = np.argwhere(near & allowed[postings.rows]).tolist()
    assert len(expected) > 1000
    assert sorted(np.column_stack([ours, theirs]).tolist()) == expected


def test_merged_parts_equal_one_part_with_each_content_once():
    found = [(100 - seed, keypoints(gray(scene(seed)))) for seed in range(6)]
    keep = np.array([100, 98, 97, 95], np.uint64)
    merged = index.merged([index.indexed(found[:4]), index.indexed(found[2:])], keep)
    whole = index.indexed([each for each in found if each[0] in keep])
    assert {name: column.tolist() for name, column in merged.items()} == {
        name: column.tolist() for name, column in whole.items()
    }


@pytest.mark.parametrize("degrees", [0, 7, 45, 170])
def test_a_known_map_is_recovered_to_a_fifth_of_a_percent(degrees):
    whole, cosine, sine = scaled(photo(), 0.4), 0.45 * np.cos(np.radians(degrees)), 0.45 * np.sin(np.radians(degrees))
    linear = np.array([[cosine, -sine], [sine, cosine]]) * [[whole.height / whole.width], [1]] * 1.4
    true = np.column_stack([linear, 0.5 - linear @ [0.5, 0.5]])
    in_pixels = true * np.array(photo().size)[:, None] / (256, 256, 1)
    part = gray(photo().transform((256, 256), Image.AFFINE, in_pixels.ravel().tolist(), Image.BICUBIC))
    found = align(part, gray(whole), index.rough_warp(part, gray(whole)))
    assert abs(warps.mapped(found.warp - true, warps.SQUARE)).max() < 0.002
    assert found.share > 0.9
