"""A whole deep ingest, with its other features and its fit, beside loops that only run the plain model."""

import os
from functools import partial

import numpy as np
import torch
import transformers
from fixtures import files
from measuring import one_core, report, seconds
from PIL import Image
from sections.peers import timed_ingest

from scenedex_workers.extract.pretrained import DEFAULT_MODEL

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # OpenVINO and NNCF would send usage data, from their import on.
import nncf
import openvino

PLAIN, DEFAULT, INT8 = "a plain float32 loop", "OpenVINO's default", "OpenVINO with NNCF's int8"


def measure(given, scratch):
    photos = files(given.corel)
    compare(photos[::4], converted(photos[1::16]), scratch)


def converted(calibration):
    """The plain model for OpenVINO, one picture at a time, and what NNCF's recipe for transformers makes of it."""
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_MODEL)
    inputs = [processor(Image.open(file), return_tensors="pt").pixel_values for file in calibration]
    model = openvino.convert_model(torch.export.export(_plain_model(), (inputs[0],)))
    model.reshape(list(inputs[0].shape))
    pictures = nncf.Dataset(inputs, torch.Tensor.numpy)
    return {DEFAULT: model, INT8: nncf.quantize(model, pictures, model_type=nncf.ModelType.TRANSFORMER)}


def compare(photos, models, scratch):
    processor, plain = transformers.AutoImageProcessor.from_pretrained(DEFAULT_MODEL), _plain_model()
    torch.set_num_threads(1)

    def loop(run, batch, some):
        with torch.inference_mode():
            for start in range(0, len(some), batch):
                pictures = [Image.open(file) for file in some[start : start + batch]]
                run(processor(pictures, return_tensors="pt").pixel_values)

    with one_core():
        peers = {PLAIN: partial(loop, plain, 8)} | {
            name: partial(loop, openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1}), 1)
            for name, model in models.items()
        }
        ingest = partial(timed_ingest, scratch, features="deep")
        ingest(photos[:8])
        ours, theirs = [], {}
        for name, peer in peers.items():
            peer(photos[:8])
            theirs[name] = seconds(peer, photos)
            ours.append(ingest(photos))
    report("deep ingest, one core", len(photos) / np.median(ours), "images/s")
    for name, least in ((PLAIN, 2), (DEFAULT, 1.5), (INT8, None)):
        report(f"speed beside {name}", theirs[name] / np.median(ours), "x", least=least)


def _plain_model():
    return transformers.AutoModel.from_pretrained(DEFAULT_MODEL).eval()
