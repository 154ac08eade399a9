"""Makes the checkout look installed to the Python that runs this, with its entry points."""

import site
import tomllib
from pathlib import Path

root = Path(__file__).resolve().parents[1]
project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
packages = Path(site.getsitepackages()[0])
(packages / "blockdsl.pth").write_text(f"{root / 'python'}\n")

record = packages / "blockdsl.dist-info"
record.mkdir(exist_ok=True)
(record / "METADATA").write_text(
    f"Metadata-Version: 2.1\nName: blockdsl\nVersion: {project['version']}\n"
)
with (record / "entry_points.txt").open("w") as file:
    for group, entries in project["entry-points"].items():
        print(f"[{group}]", *(f"{name} = {x}" for name, x in entries.items()), sep="\n", file=file)
