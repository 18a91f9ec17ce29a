"""The steps of the 8-bit transformer, beside their plain formulas."""

from importlib.util import find_spec

import numpy as np
import pytest
from product import require
from scipy.special import erf, softmax

from scenedex_workers.extract.deep.arithmetic import HEAD_SIZE, MOST_TOKENS, attention, gelu, layer_norm, quantize


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("count", [1, 37])
def test_attention_is_the_softmax_of_scaled_products(count):
    tokens = 1.5 * normal(count, 3 * 2 * HEAD_SIZE)
    queries, keys, values = tokens.reshape(count, 3, 2, HEAD_SIZE).transpose(1, 2, 0, 3)
    expected = softmax(queries @ keys.mT / np.sqrt(HEAD_SIZE), axis=-1) @ values
    np.testing.assert_allclose(attention(tokens), np.hstack(expected), atol=0.04)


def test_attention_has_the_same_bits_in_whatever_order_it_sums():
    tokens, order = 3 + normal(MOST_TOKENS, 3 * HEAD_SIZE) / 4, np.random.default_rng(0).permutation(MOST_TOKENS)
    columns = (np.arange(3)[:, None] * HEAD_SIZE + np.arange(HEAD_SIZE)[::-1]).ravel()
    assert np.array_equal(attention(tokens[np.ix_(order, columns)]), attention(tokens)[order, ::-1])


def test_layer_norm_standardises_each_token():
    tokens, (gain, bias) = 5 + 3 * normal(4, 50), normal(2, 50)
    tokens[0] = 7
    expected = (tokens - tokens.mean(1, keepdims=True)) / np.sqrt(tokens.var(1, keepdims=True) + 1e-6) * gain + bias
    np.testing.assert_allclose(layer_norm(tokens, gain, bias, 1e-6), expected, atol=1e-5)


def test_gelu_is_within_a_thousandth():
    values = np.r_[-1e4, np.linspace(-12, 12, 2001), 1e4].astype(np.float32)[None]
    np.testing.assert_allclose(gelu(values.copy()), values * (1 + erf(values / np.sqrt(2))) / 2, atol=0.001)


def test_each_token_has_all_the_levels_to_itself():
    tokens = normal(4, 99) * np.float32([[1], [1000], [1], [0]]) - np.float32([[0], [0], [50], [2]])
    levels, lows, steps = quantize(tokens)
    assert levels.min(axis=1).tolist() == [0] * 4
    assert levels.max(axis=1).tolist() == [255, 255, 255, 0]
    assert (abs(lows[:, None] + steps[:, None] * levels - tokens) <= 0.501 * steps[:, None]).all()


def test_the_largest_products_do_not_overflow_without_vnni():
    require(find_spec("onnxruntime"), 'the deep extra: pip install ".[deep]"')
    from scenedex_workers.extract.deep.linear import IntegerLinear

    weights = np.vstack([np.ones(64), -np.ones(64), np.zeros(64), np.tile([1, -1], 32), normal(64)], dtype=np.float32)
    tokens, bias = np.ones((3, 64), np.float32), normal(5)
    tokens[:, 0] = -1
    np.testing.assert_allclose(IntegerLinear(weights, bias)(tokens), tokens @ weights.T + bias, rtol=0.01, atol=0.1)
