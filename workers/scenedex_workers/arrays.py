"""Names for the array types that the workers pass around."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Blocks = dict[str, Array]
