"""Re-ranking and relevance feedback."""

import numpy as np
import oracles
import pytest

from scenedex_workers.learning.projection import unit
from scenedex_workers.learning.ranking import SHORTLIST, rerank, reranked_cosines, with_feedback


def clusters(count, seed=0):
    """A query of class 0, and unit vectors of four classes with their labels, nearest first."""
    generator = np.random.default_rng(seed)
    labels = np.arange(count + 1) % 4
    points = unit(0.6 * generator.normal(size=(4, 32))[labels] + generator.normal(size=(count + 1, 32)))
    order = 1 + np.argsort(-points[1:] @ points[0])
    return points[0], points[order], labels[order]


@pytest.mark.parametrize("count", [5, 30, SHORTLIST])
def test_scores_equal_the_oracle(count):
    query, nearest, _ = clusters(count)
    np.testing.assert_allclose(rerank(query, nearest), oracles.rerank(query, nearest), atol=1e-9)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_few_images_keep_their_cosines(count):
    query, nearest, _ = clusters(count)
    assert np.array_equal(rerank(query, nearest), nearest @ query)


def test_more_of_the_querys_class_comes_first():
    before = after = 0
    for seed in range(20):
        query, nearest, labels = clusters(160, seed)
        before += (labels[:30] == 0).sum()
        after += (labels[np.argsort(-rerank(query, nearest))[:30]] == 0).sum()
    assert after > 1.1 * before


def test_a_near_copy_stays_first():
    for seed in range(20):
        query, nearest, _ = clusters(160, seed)
        copy = unit(query + np.random.default_rng(100 + seed).normal(size=32) * 0.12)
        scores = rerank(query, np.vstack([copy, nearest]))
        assert scores.argmax() == 0
        assert scores[0] <= 1


def test_images_past_the_shortlist_follow_it_in_their_own_order():
    query, nearest, _ = clusters(SHORTLIST + 50)
    scores = reranked_cosines(query, nearest)
    assert np.array_equal(np.argsort(scores[:SHORTLIST]), np.argsort(rerank(query, nearest[:SHORTLIST])))
    assert np.array_equal(np.sort(scores), np.sort(nearest @ query))
    assert np.argsort(-scores)[SHORTLIST:].tolist() == list(range(SHORTLIST, SHORTLIST + 50))


@pytest.mark.parametrize(
    ("liked", "disliked", "expected"),
    [([], [], [1, 0, 0]), ([1], [], [1, 1, 0]), ([], [2], [4, 0, -1]), ([1], [2, 2, 2], [4, 4, -3])],
)
def test_feedback_moves_the_query(liked, disliked, expected):
    axes = np.eye(3)
    np.testing.assert_allclose(with_feedback(axes[0], axes[liked], axes[disliked]), expected / np.linalg.norm(expected))
