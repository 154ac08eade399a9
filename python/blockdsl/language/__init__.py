"""What kernels call."""

from ._types import (
    bfloat16, block_type, const, constexpr, dtype, float8e4b8, float8e4b15, float8e4nv, float8e5,
    float8e5b16, float16, float32, float64, int1, int8, int16, int32, int64, pointer_type, uint8,
    uint16, uint32, uint64, void,
)
