"""Parameters that several routes share."""

from typing import Annotated, Any, get_args, get_origin

from fastapi import Body, Query, Request

from scenedex.parameters import flattening
from scenedex_storage.errors import UsageError
from scenedex_storage.options import Option
from scenedex_workers import limits

MOST = 1000

Count = Annotated[int, Query(ge=1, le=limits.RESULTS)]
Offset = Annotated[int, Query(ge=0, le=2**40)]
Limit = Annotated[int, Query(ge=0, le=MOST)]
Ids = Annotated[list[str], Body(embed=True, min_length=1, max_length=MOST)]


def _as_query(_: str, option: Option) -> Any:
    choices: dict[str, Any] = {"enum": list(option.choices)} if option.choices else {}
    return Query(
        description=option.help, ge=option.least, le=option.most, max_length=option.longest, json_schema_extra=choices
    )


with_records = flattening(_as_query)  # For a route that takes a `Filter` or `SearchOptions`.


async def check_query(request: Request) -> None:
    """Refuse what would be ignored although it looks like a condition: a repeated parameter, or `-` for `_`."""
    declared = _declared(request)
    for name in request.query_params:
        if name not in declared and name.replace("-", "_") in declared:
            raise UsageError(f"the parameter {name} is spelled {name.replace('-', '_')}")
        if name in declared and len(request.query_params.getlist(name)) > 1 and not declared[name]:
            raise UsageError(f"{name} can be given only once")


async def check_edit(request: Request) -> None:
    """An edit that ignored part of its request would change more than was meant."""
    if request.method != "POST":
        return
    if unknown := request.query_params.keys() - _declared(request).keys():
        raise UsageError(f"this route takes no query parameter {min(unknown)!r}")
    if not request.scope["route"].body_field and await request.body():
        raise UsageError("this route takes query parameters, and no body")


def _declared(request: Request) -> dict[str, bool]:
    """The route's query parameters, each with whether it takes a list."""
    kinds = {each.alias: each.field_info.annotation for each in request.scope["route"].dependant.query_params}
    return {name: any(get_origin(each) is list for each in (kind, *get_args(kind))) for name, kind in kinds.items()}
