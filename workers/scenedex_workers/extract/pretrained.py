"""Which pretrained model a collection uses. Importing this needs none of the `deep` extra."""

from dataclasses import dataclass

DEFAULT_MODEL = "facebook/dinov2-small"


@dataclass(frozen=True)
class Network:
    """A pretrained model: its hub name or folder, its hub revision, and a hash of its weights.

    `words` says whether it embeds text too. `registers` counts the tokens after the class token that are no patches.
    """

    name: str
    revision: str | None
    weights: str
    words: bool = False
    registers: int = 0

    @property
    def variant(self) -> str:
        """Networks with the same variant give the same embeddings."""
        return f"{self.weights},{self.registers}" if self.registers else self.weights
