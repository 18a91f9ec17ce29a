"""A transformer's steps between its matrix products, with the same bits on every processor.

Rounding to 8 bits magnifies a difference in the last bit, layer by layer, until it is as large as the rounding's own
error. A library's kernels differ in that bit, since they sum in the order that suits the width of the processor's
vectors. These use only operations that IEEE 754 defines exactly, in a fixed order.
"""

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import exact_kernel

# float32 holds every whole number up to 2**24. A matrix product that stays within them is exact in any order.
_LARGEST = 511  # Of a query, key or value: HEAD_SIZE * 511 * 511 < 2**24.
_SHARES = 32_000  # What a token's attention adds up to, but for rounding: (32,000 + MOST_TOKENS / 2) * 511 < 2**24.
HEAD_SIZE = 64
MOST_TOKENS = 1600
_TINY = float32(1e-20)  # The least step, so that a constant row divides by something.


def attention(tokens: Array) -> Array:
    """Multi-head attention. Each row of `tokens` is a query, a key and a value, and becomes one value."""
    heads, steps = _whole_heads(tokens)
    count = len(heads) // 3
    result = np.empty((len(tokens), count, HEAD_SIZE), float32)
    for head in range(count):
        (queries, keys, values), (query_step, key_step, value_step) = heads[head::count], steps[head::count]
        shares = _shares(queries @ keys.T, query_step * key_step / float32(np.sqrt(HEAD_SIZE)))
        np.multiply(shares @ values, value_step / float32(_SHARES), out=result[:, head])
    return result.reshape(len(tokens), -1)


@exact_kernel
def layer_norm(tokens: Array, gain: Array, bias: Array, epsilon: float) -> Array:
    result, width = np.empty_like(tokens), tokens.shape[1]
    for index in range(len(tokens)):
        row, target, total, squares = tokens[index], result[index], 0.0, 0.0
        for x in range(width):
            total += np.float64(row[x])
            squares += np.float64(row[x]) * np.float64(row[x])
        mean = total / width
        centre, factor = float32(mean), float32(1 / np.sqrt(max(squares / width - mean * mean, 0) + epsilon))
        for x in range(width):
            target[x] = (row[x] - centre) * factor * gain[x] + bias[x]
    return result


@exact_kernel
def gelu(tokens: Array) -> Array:
    """GELU in its sigmoid form (Hendrycks and Gimpel, 2016), within 0.001. It overwrites `tokens`."""
    values = tokens.reshape(-1)
    for x in range(len(values)):
        value = values[x]
        size = abs(value)
        tail = _exp(size * (float32(-1.5957691) - float32(0.07135482) * size * size))
        values[x] = max(value, float32(0)) - size * tail / (float32(1) + tail)
    return tokens


@exact_kernel
def quantize(tokens: Array) -> tuple[Array, Array, Array]:
    """Each row as bytes, with its least value and its step: `tokens` is about `lows + steps * levels`."""
    levels = np.empty(tokens.shape, np.uint8)
    lows, steps = np.empty(len(tokens), float32), np.empty(len(tokens), float32)
    for index in range(len(tokens)):
        row, target = tokens[index], levels[index]
        low, high = _extremes(row)
        step = max((high - low) / float32(255), _TINY)
        lows[index], steps[index], factor = low, step, float32(1) / step
        for x in range(len(row)):
            target[x] = np.int32((row[x] - low) * factor + float32(0.5))
    return levels, lows, steps


@exact_kernel
def dequantize(products: Array, lows: Array, steps: Array, sums: Array, scales: Array, bias: Array) -> Array:
    """A layer's output, from the products of `quantize`'s levels with whole weights whose columns have these sums."""
    result = np.empty(products.shape, float32)
    for index in range(len(products)):
        row, target, low, step = products[index], result[index], lows[index], steps[index]
        for x in range(len(row)):
            target[x] = (float32(row[x]) * step + sums[x] * low) * scales[x] + bias[x]
    return result


@exact_kernel
def _whole_heads(tokens: Array) -> tuple[Array, Array]:
    """Each head's columns as whole numbers, (heads, tokens, HEAD_SIZE), and each head's step."""
    largest = np.zeros(tokens.shape[1], float32)
    for index in range(len(tokens)):
        row = tokens[index]
        for x in range(len(row)):
            largest[x] = max(largest[x], abs(row[x]))
    count = tokens.shape[1] // HEAD_SIZE
    heads, steps = np.empty((count, len(tokens), HEAD_SIZE), float32), np.empty(count, float32)
    for head in range(count):
        start = head * HEAD_SIZE
        steps[head] = max(_extremes(largest[start : start + HEAD_SIZE])[1] / float32(_LARGEST), _TINY)
        factor = float32(1) / steps[head]
        for index in range(len(tokens)):
            row, target = tokens[index, start:], heads[head, index]
            for x in range(len(target)):
                target[x] = np.rint(row[x] * factor)
    return heads, steps


@exact_kernel
def _shares(scores: Array, factor: float) -> Array:
    """The softmax of each row of `factor * scores`, as whole parts of `_SHARES`. It overwrites `scores`."""
    for index in range(len(scores)):
        row, total = scores[index], np.int32(0)
        best = _extremes(row)[1]
        for x in range(len(row)):
            weight = np.int32(_exp((row[x] - best) * factor) * float32(2**20))
            row[x] = weight
            total = np.int32(total + weight)  # Whole numbers may be summed in any order, so this is vectorised.
        part = float32(_SHARES) / float32(total)
        for x in range(len(row)):
            row[x] = np.rint(row[x] * part)
    return scores


@exact_kernel
def _extremes(row: Array) -> tuple[np.float32, np.float32]:
    """The least and greatest value. They are compared as integers of the same order, which is vectorised."""
    low, high = np.int32(2**31 - 1), np.int32(-(2**31))
    for x in range(len(row)):
        rank = _ordered(float32(row[x]).view(np.int32))
        low, high = min(low, rank), max(high, rank)
    return np.int32(_ordered(low)).view(float32), np.int32(_ordered(high)).view(float32)


@exact_kernel
def _ordered(bits: np.int32) -> np.int32:
    """From a float's bits to an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@exact_kernel
def _exp(power: np.float32) -> np.float32:
    """e to a power of at most 0, within 0.00001: a cubic for a 32nd of the power, squared five times."""
    part = max(power, float32(-20)) * float32(1 / 32)
    result = float32(1) + part * (float32(1) + part * (float32(1 / 2) + part * float32(1 / 6)))
    for _ in range(5):
        result *= result
    return result
