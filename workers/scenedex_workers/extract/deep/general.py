"""Any transformers model, on PyTorch in float32: pictures, and for an image-text model words, to unit vectors."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from scenedex_workers.arrays import Array
from scenedex_workers.extract.deep.embedder import cause_of, refusal
from scenedex_workers.extract.deep.tokens import pooled, thinned_rows
from scenedex_workers.extract.deep.weights import folder_of
from scenedex_workers.extract.pretrained import Network
from scenedex_workers.learning.projection import unit
from scenedex_workers.vision.resizing import resize

_BATCH = 8
_WIDEST = 4  # A picture is squeezed to this shape, since the model's own resizing enlarges a thin strip without limit.
# SigLIP's logit from which words fit a picture. On Corel-1k, the best picture for a class that it has reached -4.3
# or more, and that for things which it lacks about -6 or less.
_FITTING_LOGIT = -5.5
_CLIP_SCALE, _CLIP_BIAS = 100.0, -30.0  # For models that learn no bias: words then fit from a cosine of 0.245.


class GeneralEmbedder:
    def __init__(self, network: Network) -> None:
        self._folder = folder_of(network)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(self._folder, trust_remote_code=False)
            model, loading = transformers.AutoModel.from_pretrained(
                self._folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:  # Each kind of model, and each damaged file, raises its own.
            raise refusal(network, f"does not load as an image model ({cause_of(error)})") from None
        self._model = model.to(self._device).eval()
        if model.config.model_type == "dinov2":
            model.encoder.layer[len(model.encoder.layer) // 2].register_forward_pre_hook(_thinned)
        self.missing_weights: list[str] = sorted(loading["missing_keys"])
        self.registers: int = getattr(model.config, "num_register_tokens", 0)
        self._skipped = network.registers
        self._tokenizer: Any = None
        self._tokenizing = threading.Lock()
        self.reads_words = hasattr(model, "get_text_features")

    def crop(self, rgb: Array) -> Array:
        """A picture as the model takes it."""
        height, width = rgb.shape[:2]
        rgb = resize(rgb, min(width, _WIDEST * height), min(height, _WIDEST * width))
        rgb = np.require(rgb, requirements="W")  # PyTorch warns of a read-only array.
        prepared = self._processor(rgb, return_tensors="np", input_data_format="channels_last")
        return np.asarray(prepared["pixel_values"][0])

    def embed(self, crops: Sequence[Array]) -> Array:
        run = getattr(self._model, "get_image_features", self._model)
        batches = (torch.from_numpy(np.stack(crops[start : start + _BATCH])) for start in range(0, len(crops), _BATCH))
        return np.vstack([self._vectors(run, pixel_values=batch.to(self._device, torch.float32)) for batch in batches])

    def embed_text(self, text: str) -> Array:
        with self._tokenizing:
            self._tokenizer = self._tokenizer or transformers.AutoTokenizer.from_pretrained(self._folder)
            length = self._model.config.text_config.max_position_embeddings
            words = text.encode(errors="replace").decode().lower()  # SigLIP 2 learned from lower case alone.
            tokens = self._tokenizer([words], padding="max_length", truncation=True, max_length=length)
        ids = torch.tensor(tokens["input_ids"], device=self._device)
        return self._vectors(self._model.get_text_features, input_ids=ids)

    def text_scores(self, cosines: Array) -> Array:
        """From a text's cosines to pictures, scores from 0 to 1 that pass a half where it fits them."""
        scale, bias = _CLIP_SCALE, _CLIP_BIAS
        if getattr(self._model, "logit_bias", None) is not None:
            scale, bias = math.exp(self._model.logit_scale.item()), self._model.logit_bias.item()
        return np.asarray(1 / (1 + np.exp((_FITTING_LOGIT - scale * cosines.astype(float) - bias) / 2)))

    def fill_missing_weights(self, value: float) -> None:
        """Overwrite what transformers made up for the weights that the checkpoint lacks."""
        for name, tensor in self._model.state_dict().items():
            if name in self.missing_weights and tensor.is_floating_point():
                tensor.fill_(value)

    def _vectors(self, run: Any, **inputs: Any) -> Array:
        with torch.inference_mode():
            output = run(**inputs)
        tokens = output.last_hidden_state
        if self.reads_words or tokens.ndim != 3:
            vectors = output.pooler_output.flatten(1).cpu().numpy()
        else:
            vectors = pooled(tokens.cpu().numpy(), self._skipped)
        return unit(vectors).astype(np.float16)


def _thinned(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    tokens, *others = inputs
    return tokens[:, thinned_rows(tokens.shape[1])], *others
