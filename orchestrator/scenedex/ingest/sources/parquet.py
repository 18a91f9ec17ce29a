"""Reading the images of a Parquet file, as Hugging Face's `datasets` and Spark store them."""

import json
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

from scenedex.ingest.label_columns import choose_label, label_text
from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.member import Member, check_expansion
from scenedex_storage.errors import UsageError
from scenedex_workers.media.formats import JPEG, format_of

_ROWS = 16  # That are read at a time.
_BUFFER = 2**20


def members(file: IO[bytes], archive: Found, label_column: str | None, tell: Callable[[str], None]) -> Iterator[Member]:
    """Row 12 is named `12.jpg`, or `12/NAME` if it has a file name. A file without images has no members."""
    import pyarrow
    import pyarrow.parquet

    try:
        opened = pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False)
        if not (image := _image_column(opened)):
            return
        schema, label = opened.schema_arrow, None
        scalars = [each.name for each in schema if not pyarrow.types.is_nested(each.type) and each.name != image]
        try:
            label = choose_label(scalars, label_column, guess=False) if len(schema) > 1 else None
        except UsageError as error:
            tell(f"{archive.path} gives no labels: {error}")
        names, expanded = _class_names(schema, label), 0
        for number, row in enumerate(_rows(opened, [image, label] if label else [image])):
            data, name = _image(row[image])
            check_expansion(expanded := expanded + len(data), archive)
            extension = (format_of(data) or JPEG).extensions.split()[0]
            name = f"{number}/{posixpath.basename(name)}" if name else f"{number}.{extension}"
            value = row[label] if label else None
            text = names[value] if isinstance(value, int) and 0 <= value < len(names) else label_text(value)
            yield Member(name, len(data), archive.stamp, None, partial(_held, data), text if label else None)
    except pyarrow.ArrowException as error:
        raise ValueError(str(error)) from None


def _rows(opened: Any, columns: list[str]) -> Iterator[dict[str, Any]]:
    for group in range(opened.num_row_groups):  # One reader for all would keep what it has read.
        for batch in opened.iter_batches(_ROWS, [group], columns, use_threads=False):
            yield from batch.to_pylist()


def _image_column(opened: Any) -> str | None:
    """The first column of images. One that is named like an image comes before a mask or a depth map."""
    import pyarrow.types

    def holds_bytes(kind: Any) -> bool:
        if pyarrow.types.is_struct(kind):
            return bool(kind.get_field_index("bytes") >= 0)
        return bool(pyarrow.types.is_binary(kind) or pyarrow.types.is_large_binary(kind))

    columns = [field.name for field in opened.schema_arrow if holds_bytes(field.type)]
    for column in sorted(columns, key=lambda name: name.lower() not in ("image", "img")):
        filled = filter(None, (_image(row[column])[0] for row in _rows(opened, [column])))
        if column.lower() in ("image", "img") or format_of(next(filled, b"")):
            return str(column)
    return None


def _image(cell: Any) -> tuple[bytes, str | None]:
    data, name = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
    return data or b"", name


def _held(data: bytes) -> bytes:
    if not data:
        raise ValueError("the row does not hold its image")
    return data


def _class_names(schema: Any, column: str | None) -> list[str]:
    with suppress(KeyError, TypeError, ValueError):
        return list(map(label_text, json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]["names"]))
    return []
