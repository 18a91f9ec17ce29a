"""The task that turns any image file into a JPEG that a browser can show."""

from scenedex_storage.format.objects import Objects
from scenedex_workers.media.decoding import decode_named
from scenedex_workers.media.thumbnails import encode_at
from scenedex_workers.search.results import Rendered
from scenedex_workers.tasks import messages
from scenedex_workers.vision.resizing import fit_within

_QUALITY = 88


def preview(request: messages.Preview, objects: Objects) -> Rendered:
    data, name = request.subject.data or b"", request.subject.name
    # A JPEG is reduced by a power of two, so this leaves at least the size that is asked for.
    picture = decode_named(data, name, most_pixels=4 * request.side**2)
    if picture.alpha is not None and picture.rgb.min() > 200:  # Only the small form puts a white shape on grey.
        picture = decode_named(data, name)
    rgb = picture.rgb if max(picture.rgb.shape) <= request.side else fit_within(picture.rgb, request.side)
    return Rendered(encode_at(rgb, _QUALITY), picture.width, picture.height)
