"""Which models a collection adopts, tried with tiny ones of random weights."""

import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from pictures import scene, write_scenes
from product import require

from scenedex import Collection, ScenedexError
from scenedex_storage.errors import UsageError
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.projection import unit
from scenedex_workers.tasks.messages import Identify
from scenedex_workers.tasks.running import serve

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}


@pytest.fixture
def folder(tmp_path):
    require(find_spec("torch") and find_spec("transformers"), 'the deep extra: pip install ".[deep]"')
    return tmp_path / "model"


def write_model(folder, kind="vit", config=VISION, *, without=(), filled=(), processor=()):
    """`without` and `filled` name weights by a part of their name."""
    import torch
    import transformers
    from safetensors.torch import load_file, save_file

    torch.manual_seed(0)
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config)).save_pretrained(folder)
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    for part, value in (dict.fromkeys(without) | dict(filled)).items():
        names = [name for name in weights if part in name]
        assert names
        for name in names:
            if value is None:
                del weights[name]
            else:
                weights[name].fill_(value)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}} | dict(processor)
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))


def write_tokenizer(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.WordLevel({"?": 0, "a": 1, "lake": 2, "city": 3}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="?").save_pretrained(folder)


def identified(name):
    return serve(Identify(None, str(name)), None)


RESNET = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}
UNFIT = {
    "text only": ({"kind": "bert", "config": LAYERS | {"vocab_size": 8}}, "cannot embed a picture"),
    "wrong size": ({"processor": {"size": {"height": 48, "width": 48}}}, "cannot embed a picture"),
    "no one size": ({"kind": "resnet", "config": RESNET, "processor": {"do_resize": False}}, "cannot embed a picture"),
    "masked autoencoder": ({"kind": "vit_mae"}, "embeds at random"),
    "a missing layer": ({"without": ["intermediate.dense.weight"]}, "lacks weights that it needs"),
    "a missing class token": ({"without": ["cls_token"]}, "lacks weights that it needs"),
    "NaN": ({"filled": {"cls_token": float("nan")}}, "not numbers"),
    "infinite": ({"filled": {"layernorm.bias": float("inf")}}, "not numbers"),
    "zero": ({"filled": {"layernorm.weight": 0}}, "the same vector"),
    "constant": ({"filled": {"projection.weight": 0}}, "the same vector"),
}


@pytest.mark.parametrize("name", UNFIT)
def test_an_unfit_model_is_refused(name, folder):
    options, cause = UNFIT[name]
    write_model(folder, **options)
    with pytest.raises(UsageError, match=f"{cause}.*; choose another model"):
        identified(folder)


@pytest.mark.parametrize("damage", ["cut weights", "other shapes"])
def test_a_damaged_model_is_refused(damage, folder):
    write_model(folder)
    if damage == "cut weights":
        (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])
    else:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 32}))
    with pytest.raises(UsageError, match="does not load as an image model"):
        identified(folder)


@pytest.mark.parametrize("options", [{}, {"without": ["pooler"]}, {"kind": "resnet", "config": RESNET}], ids=str)
def test_a_model_with_all_the_weights_that_it_uses_is_adopted(options, folder):
    write_model(folder, **options)
    assert identified(folder).name == str(folder)


@pytest.mark.parametrize("lacks", ["nothing", "tokenizer", "text weights"])
def test_words_are_offered_only_if_the_text_half_works(lacks, folder):
    config = {"vision_config": VISION, "text_config": LAYERS | {"vocab_size": 8, "max_position_embeddings": 4}}
    write_model(folder, "siglip", config, without=["text_model.head"] if lacks == "text weights" else [])
    if lacks != "tokenizer":
        write_tokenizer(folder)
    assert identified(folder).words == (lacks == "nothing")


def test_register_tokens_are_left_out_of_the_mean_patch(folder):
    import torch

    from scenedex_workers.extract.deep.general import GeneralEmbedder

    write_model(folder, "dinov2_with_registers", VISION | {"num_register_tokens": 4}, filled={"register_tokens": 9})
    network = identified(folder)
    embedder = GeneralEmbedder(network)
    crop = embedder.crop(np.asarray(scene(0)))
    with torch.inference_mode():
        tokens = embedder._model(torch.from_numpy(crop[None])).last_hidden_state[0].float()
    expected = np.r_[tokens[0], tokens[-16:].mean(dim=0)]
    np.testing.assert_allclose(embedder.embed([crop])[0], expected / np.linalg.norm(expected), atol=0.005)
    # Embeddings that were stored with the registers in them are never compared with these.
    assert Recipe("deep", network=network).families != Recipe("deep", network=replace(network, registers=0)).families


DINOV2 = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_ratio": 2, "patch_size": 8}
CROPPING = {
    "image_processor_type": "BitImageProcessor",
    "size": {"shortest_edge": 32},
    "crop_size": {"height": 32, "width": 32},
    "image_mean": [0.5, 0.4, 0.3],
    "image_std": [0.2, 0.3, 0.4],
}


def write_dinov2(folder, *, filled=(), processor=(), **config):
    config = DINOV2 | {"image_size": 72, "initializer_range": 0.1, "layerscale_value": 0.5} | config
    write_model(folder, "dinov2", config, filled={"bias": 0.1} | dict(filled), processor=CROPPING | dict(processor))


def test_dinov2_in_8_bits_is_the_model_that_transformers_runs(folder):
    from scenedex_workers.extract.deep.network import load

    write_dinov2(folder)
    network = identified(folder)
    assert network.int8
    rounded, plain = load(network), load(replace(network, int8=False))
    crops = [rounded.crop(np.asarray(scene(seed))) for seed in range(3)]
    vectors = rounded.embed(crops)
    pixels = (np.stack(crops) / 255 - CROPPING["image_mean"]) / CROPPING["image_std"]
    halves = [unit(each.reshape(3, 2, -1)) for each in (vectors, plain.embed(pixels.transpose(0, 3, 1, 2)))]
    assert np.linalg.norm(halves[0] - halves[1], axis=-1).max() < 0.03
    assert np.array_equal(vectors[2:], rounded.embed(crops[2:]))
    assert Recipe("deep", network=network).families != Recipe("deep", network=replace(network, int8=False)).families


@pytest.mark.parametrize(
    "other",
    [
        {"use_swiglu_ffn": True},
        {"num_attention_heads": 4},
        {"hidden_act": "relu"},
        {"processor": {"do_normalize": False}},
    ],
    ids=str,
)
def test_a_dinov2_of_another_design_runs_in_float32(other, folder):
    write_dinov2(folder, **other)
    assert not identified(folder).int8


def test_a_dinov2_that_8_bits_would_spoil_runs_in_float32(folder):
    from safetensors.numpy import load_file, save_file

    write_dinov2(folder)
    weights = {name: each.copy() for name, each in load_file(folder / "model.safetensors").items()}
    for layer in range(2):  # One unused activation is so large that the others round to nothing.
        weights[f"encoder.layer.{layer}.mlp.fc1.bias"][0] = 1e4
        weights[f"encoder.layer.{layer}.mlp.fc2.weight"][:, 0] = 0
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert not identified(folder).int8


@pytest.mark.parametrize(
    ("filled", "cause"), [({"cls_token": float("nan")}, "not numbers"), ({"projection.weight": 0}, "the same vector")]
)
def test_an_unfit_dinov2_is_refused(filled, cause, folder):
    write_dinov2(folder, filled=filled)
    with pytest.raises(UsageError, match=cause):
        identified(folder)


def test_capitals_do_not_change_what_words_find(folder):
    from scenedex_workers.extract.deep.general import GeneralEmbedder

    config = {"vision_config": VISION, "text_config": LAYERS | {"vocab_size": 8, "max_position_embeddings": 4}}
    write_model(folder, "siglip", config)
    write_tokenizer(folder)  # Like SigLIP 2's, it keeps case.
    embedder = GeneralEmbedder(identified(folder))
    assert np.array_equal(embedder.embed_text("A Lake"), embedder.embed_text("a lake"))


def test_a_refused_model_leaves_the_collection_as_it_was(folder, source, tmp_path):
    write_model(folder, "vit_mae")
    write_scenes(source, 2)
    collection = Collection(tmp_path / "store", workers=1)
    collection.ingest(source)
    with pytest.raises(UsageError, match="embeds at random"):
        collection.fit(model=str(folder))
    assert collection.fit().features == "rich"


def test_a_missing_model_folder_is_not_taken_for_a_hub_name(folder):
    with pytest.raises(ScenedexError, match="has no model folder"):
        identified(folder)
