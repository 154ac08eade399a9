"""Random whole kernels against numpy. BLOCKDSL_TEST_KERNELS=100:600 chooses the range of seeds.

For thousands of seeds, `python -m compiler.fuzz` is quicker, and survives crashes and hangs.
"""

import os

import numpy as np
import pytest
from compiler.fuzz.seeds import generate

SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_KERNELS", "40").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_kernel_matches_numpy(device, seed, tmp_path):
    program, expected = generate(seed)
    print(program)
    for name, actual in program.run(device, tmp_path / "kernel.py").items():
        np.testing.assert_array_equal(actual, expected[name], err_msg=name)
