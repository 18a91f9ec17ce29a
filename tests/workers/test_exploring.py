"""Clustering and the order of labelling, on made-up vectors."""

import numpy as np
import pytest
from pictures import photo, scene
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from scenedex_workers.learning.clustering import Clustering
from scenedex_workers.learning.coverage import offer_in_order
from scenedex_workers.learning.mapping import Map
from scenedex_workers.learning.projection import unit
from scenedex_workers.vision.emptiness import is_empty


def kinds(sizes, *, spread=1.0, shared=0.0, seed=0):
    """Vectors around a centre for each kind, and their kinds. `shared` is added to all, as in an embedding."""
    centres, truth = np.random.default_rng(0).normal(size=(len(sizes), 64)), np.repeat(range(len(sizes)), sizes)
    noise = np.random.default_rng(seed + 1).normal(size=(len(truth), 64))
    return unit(centres[truth] + spread * noise + shared).astype(np.float32), truth


def copies(vector, count):
    return unit(vector + np.random.default_rng(5).normal(0, 0.01, (count, len(vector)))).astype(np.float32)


def divided(vectors, count=None):
    return Clustering.fit(vectors, count).assign(vectors)[0]


def offered(vectors, count, *, labelled=None, labels=(), doubts=None, refused=()):
    taken = []

    def take(row):
        taken.extend([] if row in refused else [row])
        return row not in refused

    labelled = vectors[:0] if labelled is None else labelled
    offer_in_order(vectors, labelled=labelled, labels=np.array(labels), doubts=doubts, count=count, take=take)
    return taken


@pytest.mark.parametrize(("sizes", "shared"), [([40] * 3, 0), ([30, 50, 40, 60, 30, 40, 50], 0), ([40] * 5, 6)])
def test_the_count_of_clusters_is_found(sizes, shared):
    vectors, truth = kinds(sizes, shared=shared)
    assert adjusted_rand_score(truth, divided(vectors)) == 1


def test_clusters_follow_two_arcs_that_k_means_cuts_across():
    along, truth = np.tile(np.linspace(0, np.pi / 2, 150), 2), np.repeat([0, 1], 150)
    arcs = np.column_stack([np.cos(along), np.sin(along), 0.7 * (truth - 0.5)])
    vectors = unit(np.hstack([arcs, np.random.default_rng(0).normal(0, 0.08, (300, 61))])).astype(np.float32)
    assert adjusted_rand_score(truth, KMeans(2, n_init=10, random_state=0).fit_predict(vectors)) < 0.1
    assert adjusted_rand_score(truth, divided(vectors, 2)) > 0.9


def test_many_copies_get_no_cluster_of_their_own():
    vectors, truth = kinds([30] * 3)
    vectors, truth = np.vstack([vectors, copies(vectors[0], 200)]), np.append(truth, [0] * 200)
    assert adjusted_rand_score(truth, divided(vectors)) == 1


def test_vectors_outside_the_fitted_sample_join_their_kind():
    (fitted, truth), (others, other_truth) = kinds([30] * 4), kinds([50] * 4, seed=1)
    clusters = Clustering.fit(fitted, 4).assign(np.vstack([fitted, others]))[0]
    assert adjusted_rand_score(np.append(truth, other_truth), clusters) == 1


def test_the_middle_of_a_kind_is_its_most_typical():
    vectors = np.vstack([kinds([30, 30])[0], kinds([1, 1], spread=0)[0]])
    typicality = Clustering.fit(vectors, 2).assign(vectors)[1]
    assert set(typicality.argsort()[-2:]) == {60, 61}


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 9, 20])
def test_every_count_is_met_up_to_the_number_of_vectors(size):
    vectors = kinds([size])[0]
    for count in range(1, size + 2):
        assert set(divided(vectors, count)) == set(range(min(count, size)))
    assert len(set(divided(vectors))) <= size**0.5
    assert sorted(offered(vectors, size + 1)) == list(range(size))


def test_equal_vectors_are_never_parted():
    vectors, truth = kinds([5, 5], spread=0)
    assert adjusted_rand_score(truth, divided(vectors, 4)) == 1
    assert not divided(vectors[:5]).any()


def test_first_labels_are_the_middle_of_each_kind_and_the_largest_first():
    vectors = np.vstack([kinds([20, 80, 40])[0], kinds([1, 1, 1], spread=0.5, seed=1)[0]])
    assert offered(vectors, 3) == [141, 142, 140]


def test_next_labels_go_where_there_are_none():
    (vectors, truth), (labelled, labels) = kinds([80, 80, 20]), kinds([2, 2, 0], seed=1)
    assert truth[offered(vectors, 1, labelled=labelled, labels=labels)] == [2]


@pytest.mark.parametrize("doubted", [0, 1])
def test_the_next_label_goes_where_the_classifier_doubts(doubted):
    (vectors, truth), (labelled, labels) = kinds([50, 50]), kinds([3, 3], seed=1)
    [first] = offered(vectors, 1, labelled=labelled, labels=labels, doubts=0.9 * (truth == doubted))
    assert truth[first] == doubted


@pytest.mark.parametrize(("labels", "contested"), [([0, 0, 0, 1, 2, 2, 2, 2], 0), ([0, 0, 0, 0, 1, 1, 1, 2], 1)])
def test_without_a_classifier_the_next_label_goes_where_two_classes_meet(labels, contested):
    (vectors, truth), labelled = kinds([50, 50]), kinds([4, 4], seed=1)[0]
    [first] = offered(vectors, 1, labelled=labelled, labels=labels)
    assert truth[first] == contested


def test_a_refused_image_stands_for_no_other():
    (vectors, truth), (labelled, labels) = kinds([60, 20, 20]), kinds([0, 0, 1], seed=1)
    [first] = offered(vectors, 1, labelled=labelled, labels=labels)
    assert list(truth[offered(vectors, 2, labelled=labelled, labels=labels, refused=[first])]) == [0, 1]


def test_blanks_gradients_and_noise_are_empty_and_faint_pictures_are_not():
    noise = np.random.default_rng(0).integers(0, 256, (192, 256), np.uint8)
    for gray in (noise * 0, noise // 32, noise, np.tile(np.arange(256, dtype=np.uint8), (192, 1))):
        assert is_empty(gray)
    for image in (photo(), photo("flower.jpg"), scene(2)):
        assert not is_empty(np.asarray(image.convert("L")) // 3)


@pytest.mark.parametrize("landmarks", [1, 2, 4, 120])
def test_the_map_keeps_groups_together(landmarks):
    random = np.random.default_rng(0)
    groups = np.arange(600) % 4
    vectors = np.eye(32)[groups] + random.normal(0, 0.08, (600, 32))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    points = Map.fit(vectors[:landmarks]).place(vectors)
    assert ((points > 0) & (points < 1)).all()
    centres = np.array([points[groups == each].mean(axis=0) for each in range(4)])
    assert landmarks < 4 or (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == groups).all()
