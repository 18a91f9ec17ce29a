"""The list that `Collection` answers with. It also becomes a flat table, and shows its pictures in a notebook."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import TYPE_CHECKING, Any, SupportsIndex, get_args, get_origin, get_type_hints

from scenedex.escaping import unicode_only
from scenedex_storage.errors import ScenedexError

if TYPE_CHECKING:
    from scenedex.collection import Collection


class Results[Record](list[Record]):
    """A list of records.

    As a table, a record that holds a list of images or guesses gives a row for each, with its `rank` from 1.
    The record's own number is `group`, which also starts the name of any field that both have.

    Examples
    --------
    >>> photos.search("photo.jpg").to_pandas()[["query", "rank", "path", "score"]]
    """

    def __init__(self, records: Iterable[Record], kind: type[Record], collection: Collection) -> None:
        super().__init__(records)
        self._kind, self._collection = kind, collection

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Results(found, self._kind, self._collection) if isinstance(index, slice) else found

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return list, (list(self),)  # An open collection cannot be pickled.

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        import pyarrow

        outer, (nested, inner) = _types(self._kind), _nested(self._kind)
        columns: dict[str, tuple[Any, list[Any]]] = {}
        records: list[Any] = self
        if nested:
            rows = [
                (group, record, rank if part else None, part)
                for group, record in enumerate(self, 1)
                for rank, part in enumerate(getattr(record, nested) or [None], 1)
            ]
            groups, records, ranks, parts = ([row[at] for row in rows] for at in range(4))
            columns["group"] = int, groups
        for name, kind in outer.items():
            if name != nested:
                columns[f"group_{name}" if name in inner else name] = kind, [getattr(each, name) for each in records]
        if nested:
            columns["rank"] = int, ranks
            columns |= {name: (kind, [getattr(each, name, None) for each in parts]) for name, kind in inner.items()}
        return pyarrow.table({name: _array(*column) for name, column in columns.items()})

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. It needs pandas."""
        try:
            return self.to_arrow().to_pandas()
        except ModuleNotFoundError:
            raise ScenedexError("this needs pandas; run `pip install pandas`") from None

    def _repr_html_(self) -> str | None:
        from scenedex.output.notebook import notebook_view

        return notebook_view(self._collection, self, _nested(self._kind)[0])


def _types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _nested(kind: Any) -> tuple[str | None, dict[str, Any]]:
    """The field that holds a list of records, if there is one, and the types of their fields."""
    for name, each in _types(kind).items():
        if get_origin(each) is list and is_dataclass(get_args(each)[0]):
            return name, _types(get_args(each)[0])
    return None, {}


def _array(kind: Any, values: list[Any]) -> Any:
    import pyarrow

    try:
        return pyarrow.array(values, _arrow_type(kind))
    except UnicodeEncodeError:
        return pyarrow.array(list(map(_in_unicode, values)), _arrow_type(kind))


def _in_unicode(value: Any) -> Any:
    return list(map(unicode_only, value)) if isinstance(value, list) else value and unicode_only(value)


def _arrow_type(kind: Any) -> Any:
    import pyarrow

    if get_origin(kind) is UnionType:
        return _arrow_type(get_args(kind)[0])
    if get_origin(kind) in (list, tuple):
        return pyarrow.list_(_arrow_type(get_args(kind)[0]))
    return {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}[kind]
