"""Frozen dataclasses to JSON and back, for the log, object headers and task messages."""

import json
from contextlib import suppress
from typing import Any

import msgspec


def dump(record: Any) -> str:
    """JSON in ASCII."""
    with suppress(UnicodeEncodeError):
        if (quick := msgspec.json.encode(record)).isascii():
            return quick.decode()
    # Six times as slow, but it writes escapes, even for the surrogates that stand for a name's non-UTF-8 bytes.
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":"))


def load[Record](text: str | bytes, kind: type[Record]) -> Record:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(text, type=kind)
    # Three times as slow, but it reads those escapes.
    return msgspec.convert(json.loads(text), kind)
