"""setup.cfg against the libraries that the source imports."""

import ast
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.samples import ROOT

PACKAGES = ("annotate", "cged", "ensemble")


def read_requirements():
    """The requirements of a user's install, with every extra but `dev`, by name."""
    config = ConfigParser()
    config.read(ROOT / "setup.cfg", "utf-8")
    extras = [text for name, text in config["options.extras_require"].items() if name != "dev"]
    lines = "\n".join([config["options"]["install_requires"], *extras]).splitlines()
    return {canonicalize_name(r.name): r for r in map(Requirement, filter(None, lines))}


def iterate_imports():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_imported_libraries_are_declared():
    declared, distributions = read_requirements().keys(), packages_distributions()
    libraries = {name.partition(".")[0] for name in iterate_imports()}
    libraries -= {*sys.stdlib_module_names, *PACKAGES}
    assert "numpy" in libraries
    undeclared = {
        library
        for library in libraries
        if declared.isdisjoint(map(canonicalize_name, distributions.get(library, [library])))
    }
    assert undeclared == set()


def test_chardet_minimum_has_include_encodings():
    specifier = read_requirements()["chardet"].specifier
    assert ("7.1.9" in specifier, "7.2" in specifier) == (False, True)
