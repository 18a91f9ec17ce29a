"""Finding the same place in another shot, beside float32. Parts of one photo stand in for shots of one place."""

from dataclasses import replace
from itertools import product

import numpy as np
import torch
import transformers
from edits import cropped, jpeg
from fixtures import files
from measuring import report
from PIL import Image, ImageEnhance

from scenedex_workers.extract.deep.network import load
from scenedex_workers.extract.deep.tokens import pooled
from scenedex_workers.extract.pretrained import DEFAULT_MODEL
from scenedex_workers.learning.projection import unit
from scenedex_workers.media.decoding import decode_named
from scenedex_workers.tasks.identify import network_named


def measure(given, scratch):
    network = network_named(DEFAULT_MODEL)
    rivals = {
        "float32, centre, half the patches": _with_network(replace(network, int8=False)),
        "plain float32, centre": _plain(),
        "plain float32, whole picture": _plain(size={"height": 224, "width": 224}, do_center_crop=False),
    }
    # Settings were chosen on the even-numbered photos.
    for name, places in (("photos", map(Image.open, files(given.corel)[1::8])), ("camera tiles", _tiles(given.camera))):
        rng = np.random.default_rng(2027)
        shots = [decode_named(jpeg(shot), "shot").rgb for place in places for shot in _shots(place, rng)]
        ours = _reciprocal_ranks(_with_network(network), shots)
        theirs = {rival: _reciprocal_ranks(embed, shots) for rival, embed in rivals.items()}
        for kind, ranks in ours.items():
            report(f"same place, {len(ranks)} {name}, {kind}: mAP", ranks.mean())
            for rival in rivals:
                gains = ranks - theirs[rival][kind]
                report(
                    f"  gain on {rival} (standard error {gains.std() / len(gains) ** 0.5:.3f})", gains.mean(), least=0
                )


def _tiles(folder):
    """Each large photo as 16 places that look much alike."""
    for file in files(folder):
        if file.stat().st_size > 2**20:
            with Image.open(file) as photo:
                for x, y in product(np.arange(4) / 4, repeat=2):
                    yield cropped(photo, x, y, x + 0.25, y + 0.25)


def _shots(place, rng):
    """Two halves that share no pixel, and a turned, relit part that overlaps the first."""
    lit = ImageEnhance.Brightness(place.rotate(rng.uniform(-8, 8), Image.BICUBIC)).enhance(rng.uniform(0.7, 1.3))
    start, top = rng.uniform(0.2, 0.35), rng.uniform(0.05, 0.25)
    boxes = [(0, 0, 0.5, 1), (0.5, 0, 1, 1), (start, top, start + 0.5, top + 0.7)]
    if place.height > place.width:
        boxes = [(top, left, bottom, right) for left, top, right, bottom in boxes]
    return [cropped(source, *box) for source, box in zip((place, place, lit), boxes, strict=True)]


def _reciprocal_ranks(embed, shots):
    """With one right answer for each query, its average precision is the reciprocal of that answer's rank."""
    vectors = np.vstack([embed(shot) for shot in shots], dtype=np.float32)
    cosines = {"no overlap": vectors[1::3] @ vectors[::3].T, "overlap": vectors[2::3] @ vectors[::3].T}
    return {kind: 1 / (each >= each.diagonal()[:, None]).sum(axis=1) for kind, each in cosines.items()}


def _with_network(network):
    embedder = load(network)

    def embed(rgb):
        vector = embedder.embed([embedder.crop(rgb)])
        return unit(vector * np.array(network.search_weights(vector.size)))

    return embed


def _plain(**preparing):
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_MODEL, **preparing)
    model = transformers.AutoModel.from_pretrained(DEFAULT_MODEL).eval()

    @torch.inference_mode()
    def embed(rgb):
        return unit(pooled(model(**processor(Image.fromarray(rgb), return_tensors="pt")).last_hidden_state.numpy()))

    return embed
