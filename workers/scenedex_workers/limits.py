"""The largest inputs that Scenedex takes. docs/inputs.md states them for users."""

from scenedex_storage.errors import UnreadableImageError

FILE_BYTES = 512 * 2**20
PIXELS = 250_000_000
BASELINE_JPEG_PIXELS = 600_000_000  # These decode at an eighth of their size, a few rows at a time.
SECONDS_PER_IMAGE = 120
LABEL_CHARACTERS = 200
RESULTS = 10_000
CLASSES = 5000
TRAINING_IMAGES = 400_000  # Beyond either of these, the largest classes are sampled.
TRAINING_CELLS = 50_000_000  # Images times classes.


def check_bytes(size: int) -> None:
    if size > FILE_BYTES:
        raise UnreadableImageError(f"{size / 2**20:,.0f} MiB is past the limit of {FILE_BYTES >> 20} MiB for one image")


def check_pixels(width: int, height: int, limit: int = PIXELS) -> None:
    if width * height > limit:
        raise UnreadableImageError(f"{width}x{height} is past the limit of {limit // 10**6} megapixels")
