"""What every way of running a pretrained model offers, and how a model is refused."""

from collections.abc import Sequence
from typing import Protocol

from scenedex_storage.errors import UsageError
from scenedex_workers.arrays import Array
from scenedex_workers.extract.pretrained import DEFAULT_MODEL, Network


class Embedder(Protocol):
    def crop(self, rgb: Array) -> Array:
        """A picture as the model takes it."""

    def embed(self, crops: Sequence[Array]) -> Array:
        """A unit vector in float16 for each crop."""


def refusal(network: Network, fault: str) -> UsageError:
    return UsageError(f"{network.name} {fault}; choose another model, such as `--model {DEFAULT_MODEL}`")


def cause_of(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
