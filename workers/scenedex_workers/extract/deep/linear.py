"""A linear layer in 8-bit integers, on ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from scenedex_workers.arrays import Array
from scenedex_workers.extract.deep.arithmetic import dequantize, quantize


class IntegerLinear:
    """`tokens @ weights.T + bias`, with a scale for each output and for each token. Nothing is calibrated."""

    def __init__(self, weights: Array, bias: Array) -> None:
        # Without VNNI, x86 adds the products of neighbouring inputs in 16 bits, and clips what overflows.
        # No sum of neighbouring weights is over 128 after rounding, so none does: 255 * 128 < 2**15.
        neighbours = np.abs(weights[:, ::2] + weights[:, 1::2])
        largest = np.maximum(np.abs(weights).max(axis=1), neighbours.max(axis=1))
        self._scales = np.maximum(largest / 127, np.finfo(np.float32).tiny)
        whole = np.rint(weights / self._scales[:, None]).astype(np.int8)
        self._sums = whole.sum(axis=1).astype(np.float32)
        self._bias = bias
        self._product = _product_with(whole.T)

    def __call__(self, tokens: Array) -> Array:
        levels, lows, steps = quantize(tokens)
        [products] = self._product.run(["products"], {"levels": levels})
        return dequantize(products, lows, steps, self._sums, self._scales, self._bias)


def _product_with(weights: Array) -> onnxruntime.InferenceSession:
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["levels", "weights"], ["products"])],
        "product",
        inputs=[helper.make_tensor_value_info("levels", TensorProto.UINT8, [None, weights.shape[0]])],
        outputs=[helper.make_tensor_value_info("products", TensorProto.INT32, [None, weights.shape[1]])],
        initializer=[numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # Each layer would keep its own.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
