"""Pretrained embeddings. Only this package imports the libraries of the `deep` and `deep-lite` extras."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from scenedex_storage.errors import ScenedexError

# Libraries read these as they are imported. Otherwise ONNX Runtime writes a device id to the home folder and sends
# usage data, and the hub's client adds facts about the machine to its downloads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@contextmanager
def needing_libraries(what_needs: str = "deep features need") -> Iterator[None]:
    """Turn a failed import into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ScenedexError(
            f'{what_needs} more libraries, such as {error.name}; run `pip install ".[deep]"` in the Scenedex checkout'
        ) from None
