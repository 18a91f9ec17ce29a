"""Reviewing duplicates."""

import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from scenedex.collection import Collection
from scenedex.web.replies import reply
from scenedex.web.review import Review, Reviews
from scenedex.web.routes.parameters import Offset


def router(collection: Collection, reviews: Reviews) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["duplicates"])

    @router.get("/duplicates", response_model=Review)
    def review(offset: Offset = 0, limit: Annotated[int, Query(ge=0, le=100)] = 20) -> Response:
        """Some groups of the last search of the whole collection, with today's labels and decisions."""
        return reply(reviews.page(offset, limit))

    @router.get("/duplicates.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def download(similar: bool = False) -> Response:
        """What `export duplicates` writes. It is quick once a search has run."""
        with tempfile.TemporaryDirectory() as folder:
            collection.export("duplicates", file := Path(folder, "duplicates.csv"), similar=similar)
            headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
            return Response(file.read_bytes(), 200, headers, "text/csv; charset=utf-8")

    return router
