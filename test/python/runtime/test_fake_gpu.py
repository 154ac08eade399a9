"""Runs fake_gpu/cases.py in a process whose libcuda.so.1 is fake_gpu/driver.c."""

import os
import subprocess
import sys
from pathlib import Path

from cuda.pathfinder import find_nvidia_header_directory

FOLDER = Path(__file__).with_name("fake_gpu")


def test_launches_against_a_fake_driver(tmp_path):
    include, library = find_nvidia_header_directory("cudart"), tmp_path / "libcuda.so.1"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-I{include}"]
    subprocess.run(["cc", *flags, FOLDER / "driver.c", "-o", library, "-ldl"], check=True)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--noconftest", FOLDER / "cases.py"],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_INCLUDE": include},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
