"""Prints what a development build needs, with the extras of pyproject.toml that are named."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project = settings["project"]
extras = [name for extra in sys.argv[1:] for name in project["optional-dependencies"][extra]]
build = ["cmake>=3.25", "ninja", *settings["build-system"]["requires"]]
print(*build, *project["dependencies"], *extras, sep="\n")
