"""Which pretrained model a collection uses. Importing this needs none of the `deep` extra."""

from dataclasses import dataclass

DEFAULT_MODEL = "facebook/dinov2-small"


@dataclass(frozen=True)
class Network:
    """A pretrained model: its hub name or folder, its hub revision, and a hash of its weights.

    `words` says whether it embeds text too.
    """

    name: str
    revision: str | None
    weights: str
    words: bool = False
