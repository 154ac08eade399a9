"""Under `blockdsl.compat`, keeps Dynamo from taking blockdsl's kernels for Triton's.

It would try to read their IR as Triton's, and then assume that they write all their arguments.
Instead they are traced as `kernels/graphs.py` says, as they are without `compat`.
"""

from typing import Any

import torch._functorch.config
from torch._dynamo.variables.builder import VariableBuilder

from ..kernels.jit import KernelInterface


def install() -> None:
    wrap_other = VariableBuilder._wrap

    def wrap(self: Any, value: object) -> object:
        is_kernel = issubclass(type(value), KernelInterface)
        return self.wrap_user_defined(value) if is_kernel else wrap_other(self, value)

    VariableBuilder._wrap = wrap
    # A `triton_op` then stays one operator, which launches its kernels as usual.
    torch._functorch.config.decompose_custom_triton_ops = False
