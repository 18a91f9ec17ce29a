"""Finding a pretrained model's files, and telling which weights they hold."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import xxhash

from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_workers.extract.deep import needing_libraries
from scenedex_workers.extract.pretrained import Network

_FILES = ["*.json", "*.safetensors", "*.model", "*.txt"]  # Neither code nor pickle is fetched.


def identified(name: str) -> Network:
    """The model in a folder, or the newest revision of one on the hub."""
    folder = _folder(name, None)
    return Network(name, None if os.path.isdir(name) else folder.name, _digest(folder, name))


def folder_of(network: Network) -> Path:
    """The model's files on this machine. They must be the ones that the collection records."""
    folder = _folder(network.name, network.revision)
    if _digest(folder, network.name) != network.weights:
        raise ScenedexError(
            f"this machine's {network.name} has other weights than the collection was built with; "
            f"restore them, or run `scenedex fit --model {shlex.quote(network.name)}` to use the new ones"
        )
    return folder


def _folder(name: str, revision: str | None) -> Path:
    if os.path.isdir(name):
        return Path(name)
    if os.path.isabs(name):
        raise ScenedexError(f"this machine has no model folder {name}; put it there, or name its place with `--model`")
    with needing_libraries():
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import disable_progress_bars
    disable_progress_bars()
    if revision:
        with suppress(OSError):
            return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        if isinstance(error, OSError) and error.filename:
            setting = "HF_HUB_CACHE" if "HF_HUB_CACHE" in os.environ else "HF_HOME"
            raise ScenedexError(
                f"cannot save {name} in {error.filename}: {error.strerror}; set {setting} to a writable folder"
            ) from None
        raise ScenedexError(
            f"{name} is not a folder, and cannot be downloaded ({type(error).__name__}); check the name and the "
            f"network, or run `hf download {name} --local-dir FOLDER` elsewhere and pass `--model FOLDER`"
        ) from None


def _digest(folder: Path, name: str) -> str:
    weights = sorted(folder.glob("*.safetensors"))
    if not weights or not (folder / "config.json").is_file():
        raise UsageError(f"{name} is not a transformers model with a config.json and safetensors weights")
    digest = xxhash.xxh3_64()
    for file in [folder / "config.json", *folder.glob("preprocessor_config.json"), *weights]:
        with file.open("rb") as opened:
            while piece := opened.read(2**22):
                digest.update(piece)
    return digest.hexdigest()
