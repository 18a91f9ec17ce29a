"""Parameters that several routes share."""

from typing import Annotated, Any

from fastapi import Body, Query

from scenedex.parameters import flattening
from scenedex_storage.options import Option
from scenedex_workers import limits

MOST = 1000

Count = Annotated[int, Query(ge=1, le=limits.RESULTS)]
Ids = Annotated[list[str], Body(embed=True, min_length=1, max_length=MOST)]


def _as_query(_: str, option: Option) -> Any:
    choices: dict[str, Any] = {"enum": list(option.choices)} if option.choices else {}
    return Query(description=option.help, ge=option.least, le=option.most, json_schema_extra=choices)


with_records = flattening(_as_query)  # For a route that takes a `Filter` or `SearchOptions`.
