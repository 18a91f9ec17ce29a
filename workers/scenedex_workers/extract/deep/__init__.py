"""Pretrained embeddings. Only this package imports the libraries of the `deep` extra."""

from importlib.util import find_spec

from scenedex_storage.errors import ScenedexError

if not (find_spec("torch") and find_spec("transformers")):
    raise ScenedexError('deep features need more libraries; run `pip install ".[deep]"` in the Scenedex checkout')
