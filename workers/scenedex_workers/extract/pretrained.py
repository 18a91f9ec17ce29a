"""Which pretrained model a collection uses. Importing this needs none of the `deep` extra."""

from dataclasses import dataclass, replace

DEFAULT_MODEL = "facebook/dinov2-small"


@dataclass(frozen=True)
class Network:
    """A pretrained model: its hub name or folder, its hub revision, and a hash of its weights.

    `words` says whether it embeds text too. `registers` counts the tokens after the class token that are no patches.
    `int8` says that it runs in 8-bit integers on the whole picture, which gives other vectors than float32 does.
    """

    name: str
    revision: str | None
    weights: str
    words: bool = False
    registers: int = 0
    int8: bool = False

    @property
    def variant(self) -> str:
        """Networks with the same variant give the same embeddings."""
        if self.int8:
            return f"{self.weights},int8"
        return f"{self.weights},{self.registers}" if self.registers else self.weights

    def search_weights(self, size: int) -> list[float]:
        """A factor for each value of an embedding.

        An 8-bit one stresses its second half, the mean patch, for classification. Half of that stress finds the same
        place better, on the even-numbered photos of Corel-1k.
        """
        return [0.5 if self.int8 and 2 * index >= size else 1.0 for index in range(size)]

    def after(self, old: Network | None) -> Network:
        """This network for a collection that had `old`. The same weights run as they did, so its embeddings stay."""
        return replace(self, int8=old.int8) if old and old.weights == self.weights else self
