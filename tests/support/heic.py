"""HEIC files laid out as a phone's are: a grid of tiles, and a thumbnail."""

import io
import struct
from dataclasses import replace

import pillow_heif
from PIL import Image, ImageFilter

from scenedex_workers.media.boxes import box
from scenedex_workers.media.heif_items import Item, read_primary


def heic(image, **options):
    """With libheif's own thumbnail, which skips pixels. A 4:3 picture has 48 tiles."""
    tile = -(-max(image.size) // 512) * 64
    defaults = {"quality": 50, "tile_size": tile, "thumbnails": [320], "enc_params": {"preset": "ultrafast"}}
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, **defaults | options)
    return file.getvalue()


def soft_thumbnail(image):
    """As soft as an iPhone's, and like it about half a pixel off."""
    size = tuple(round(320 * side / max(image.size)) for side in image.size)
    larger = image.resize((4 * size[0], 4 * size[1]), Image.BOX)
    moved = larger.crop((0, 0, larger.width - 2, larger.height - 2))
    return moved.filter(ImageFilter.GaussianBlur(2)).resize(size, Image.BOX)


def with_thumbnail(data, image, *, thumbnail_has=(), picture_has=(), **options):
    """The file's grid with another thumbnail, and with more properties for either."""
    primary = read_primary(data)
    small = read_primary(heic(image, tile_size=0, thumbnails=[], **{"quality": 55} | options)).item
    grid = replace(primary.item, properties=(*primary.item.properties, *picture_has))
    return written(grid, primary.tiles, replace(small, properties=(*small.properties, *thumbnail_has)))


def avif(image, thumbnail, *, both_have=(), tile=128):
    """An AVIF in the same layout, which Pillow does not write."""

    def coded(part):
        file = io.BytesIO()
        part.save(file, "AVIF", speed=10)
        return read_primary(file.getvalue()).item

    rows, columns = range(0, image.height, tile), range(0, image.width, tile)
    tiles = [coded(image.crop((left, top, left + tile, top + tile))) for top in rows for left in columns]
    shape = struct.pack(">2x2B2H", len(rows) - 1, len(columns) - 1, *image.size)
    properties = ((b"ispe", struct.pack(">3I", 0, *image.size)), *tiles[0].having(b"pixi", b"colr"), *both_have)
    grid, small = Item(kind=b"grid", data=shape, length=len(shape), properties=properties), coded(thumbnail)
    return written(grid, tiles, replace(small, properties=(*small.properties, *both_have)), b"avif")


def written(grid, tiles, thumbnail, brand=b"heic"):
    items = dict(enumerate([grid, thumbnail, *tiles], 1))
    listed = list(dict.fromkeys(each for item in items.values() for each in item.properties))
    kinds = [
        box(b"infe", struct.pack(">B2xBHH4sx", 2, number > 2, number, 0, item.kind)) for number, item in items.items()
    ]

    def place(each):
        return listed.index(each) + 1 + 128 * (each[0] in (b"irot", b"imir", b"clap", b"av1C"))  # These are essential.

    links = [
        struct.pack(">HB", number, len(item.properties)) + bytes(map(place, item.properties))
        for number, item in items.items()
    ]

    def head(offset):
        places = []
        for number, item in items.items():
            places.append(struct.pack(">HHHII", number, 0, 1, offset, len(item.data)))
            offset += len(item.data)
        return box(b"ftyp", brand, bytes(4), b"mif1miaf", brand) + box(
            b"meta",
            bytes(4),
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", struct.pack(">IH", 0, 1)),
            box(b"iinf", struct.pack(">IH", 0, len(items)), *kinds),
            box(b"iloc", struct.pack(">IBxH", 0, 0x44, len(items)), *places),
            box(
                b"iref",
                bytes(4),
                box(b"dimg", struct.pack(f">{len(items)}H", 1, len(tiles), *list(items)[2:])),
                box(b"thmb", struct.pack(">3H", 2, 1, 1)),
            ),
            box(
                b"iprp",
                box(b"ipco", *(box(*each) for each in listed)),
                box(b"ipma", struct.pack(">II", 0, len(items)), *links),
            ),
        )

    return head(len(head(0)) + 8) + box(b"mdat", *(item.data for item in items.values()))
