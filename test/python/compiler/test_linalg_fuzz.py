"""Random linalg against numpy. BLOCKDSL_TEST_LINALG=100:600 chooses the range of seeds.

For many seeds, `python -m compiler.fuzz --programs linalg` is quicker, and survives crashes.
"""

import os

import numpy as np
import pytest
from compiler.fuzz.linalg.seeds import FORMS, generate

SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_LINALG", str(len(FORMS))).split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_linalg_matches_numpy(device, seed, tmp_path):
    program, expected = generate(seed)
    print(program)
    for name, actual in program.run(device, tmp_path / "script").items():
        wanted = expected[name].astype(float)
        np.testing.assert_allclose(actual.astype(float), wanted, program.tolerance, err_msg=name)
