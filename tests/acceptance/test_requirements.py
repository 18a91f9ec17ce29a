"""The declared minimum versions."""

import tomllib

import pytest
from packaging.requirements import Requirement
from product import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DECLARED = [*PROJECT["dependencies"], *EXTRAS["deep-lite"], *EXTRAS["deep"]]
ALLOWED = {each.name: each.specifier for each in map(Requirement, DECLARED) if each.name != PROJECT["name"]}


@pytest.mark.parametrize(
    ("name", "version"),
    [("numpy", "2.0.0"), ("opencv-python-headless", "4.10.0.82"), ("pillow-heif", "1.8.1"), ("redis", "5.2.0")],
)
def test_a_version_that_is_known_to_be_bad_is_not_allowed(name, version):
    assert version not in ALLOWED[name]


def test_every_library_has_a_minimum():
    assert [name for name, allowed in ALLOWED.items() if "0" in allowed] == []
