"""All that the front end uses of the language. It imports no other module of this package.

The front end knows Python's syntax, variables and control flow. The language knows types, and what
each operation emits. It reaches the front end only through `Builder`, which the front end extends.
"""

from ._arithmetic import abs as magnitude
from ._arithmetic import logical_and, logical_or, maximum, minimum, require_comparable, where
from ._debugging import device_assert, device_print
from ._extensions import is_builtin
from ._indexing import with_assigned
from ._ir import (
    STEPS_OF_A_BODY,
    Builder,
    LanguageError,
    Options,
    StaticAssertionError,
    append_block,
    builder,
    i64_attribute,
    ir_type,
    name_variable,
)
from ._joins import (
    EXACT_COPY,
    TensorType,
    can_become,
    common_type,
    conform,
    from_parts,
    inherit,
    needs_exact_copy,
    parts_of,
    type_of,
)
from ._program import kernel_argument, static_range
from ._program import range as dynamic_range
from ._ranges import Counter, normalise_range
from ._tensor import (
    Aggregate,
    Integer,
    Operand,
    append,
    as_constant,
    describe,
    known,
    static,
    static_int,
    tensor,
)
from ._types import constexpr, dtype, dtype_named, float32, int1, int32, unwrap
from ._values import as_scalar, cast, condition, constant, constexpr_type, to_literal, to_tensor
from ._views import View
from .core import spelling_of

__all__ = [  # noqa: RUF022
    # Values, and what is known of them
    "Aggregate",
    "as_constant",
    "as_scalar",
    "cast",
    "condition",
    "constant",
    "constexpr",
    "constexpr_type",
    "describe",
    "dtype",
    "dtype_named",
    "float32",
    "int1",
    "int32",
    "Integer",
    "kernel_argument",
    "known",
    "Operand",
    "static",
    "static_int",
    "tensor",
    "to_literal",
    "to_tensor",
    "unwrap",
    "View",
    # Building IR
    "append",
    "append_block",
    "Builder",
    "builder",
    "i64_attribute",
    "ir_type",
    "LanguageError",
    "name_variable",
    "Options",
    "StaticAssertionError",
    "STEPS_OF_A_BODY",
    # Control flow
    "can_become",
    "common_type",
    "conform",
    "Counter",
    "dynamic_range",
    "EXACT_COPY",
    "from_parts",
    "inherit",
    "needs_exact_copy",
    "normalise_range",
    "parts_of",
    "static_range",
    "TensorType",
    "type_of",
    # What Python's operators, statements and built-in functions stand for
    "device_assert",
    "device_print",
    "is_builtin",
    "logical_and",
    "logical_or",
    "magnitude",
    "maximum",
    "minimum",
    "require_comparable",
    "spelling_of",
    "where",
    "with_assigned",
]
