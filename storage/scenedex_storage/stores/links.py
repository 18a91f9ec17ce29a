"""What S3 and Redis connections share: which host names are usable, and how long a slow upload may seem to stall."""

BLOCK_BYTES = 64 * 2**10  # A time limit covers one write, so a large message is written in blocks.
_BUFFERED_BYTES = 8 * 2**20  # What the socket buffers of this machine and of a proxy can hold together.
_SLOWEST_BYTES_PER_SECOND = 125_000  # 1 Mbit/s.


def seconds_to_drain(size: int) -> float:
    """How long a write of a message of this size, and then its reply, may wait for the buffers on the way."""
    return min(size, _BUFFERED_BYTES) / _SLOWEST_BYTES_PER_SECOND


def check_host(host: str | None) -> None:
    """Raise ValueError for a name that cannot be looked up, such as one with two dots in a row."""
    if not host or not host.isprintable() or b" " in host.encode("idna"):
        raise ValueError
