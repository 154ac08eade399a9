"""Quantised weights reach 16-bit floats exactly. A GPU converts them by tricks on their bits."""

import pytest
import torch
from compiler.tensors import assert_equal, poison, small

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def dequantise(packed, zeros, out, FORM: tl.constexpr):
    i = tl.arange(0, 4096)
    byte, zero = tl.load(packed + i), tl.load(zeros + i)
    if FORM == "int8":
        x = byte
    elif FORM == "uint8":
        x = byte.to(tl.uint8)
    elif FORM == "int4":
        x = byte >> 4
    elif FORM == "uint4":
        x = byte & 15
    elif FORM == "uint4 - 8":
        x = ((byte >> 4) & 15) - 8
    elif FORM == "uint4 - zero":
        x = (byte & 15) - ((zero >> 4) & 15)
    elif FORM == "uint8 - zero":
        x = byte.to(tl.uint8).to(tl.int32) - zero.to(tl.uint8).to(tl.int32)
    else:
        words = tl.load(packed.to(tl.pointer_type(tl.int32)) + i // 8)
        x = ((words >> (i % 8 * 4)) & 15) - 8
    tl.store(out + i, x.to(out.dtype.element_ty))


FORMS = {
    "int8": lambda byte, zero: byte,
    "uint8": lambda byte, zero: byte & 255,
    "int4": lambda byte, zero: byte >> 4,
    "uint4": lambda byte, zero: byte & 15,
    "uint4 - 8": lambda byte, zero: (byte >> 4 & 15) - 8,
    "uint4 - zero": lambda byte, zero: (byte & 15) - (zero >> 4 & 15),
    "uint8 - zero": lambda byte, zero: (byte & 255) - (zero & 255),
    "words": lambda byte, zero: (torch.stack([byte, byte >> 4], 1).flatten()[:4096] & 15) - 8,
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_every_value_is_exact(device, form, dtype):
    byte, zero = (torch.randperm(4096) % 256 - 128 for _ in range(2))
    out = poison(device, 4096, dtype=dtype)
    dequantise[(1,)](byte.to(device, torch.int8), zero.to(device, torch.int8), out, form)
    assert_equal(out, FORMS[form](byte, zero))


@blockdsl.jit
def masked_weights(a, packed, scales, kept, out):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    weights = (tl.load(packed + at) & 15).to(a.dtype.element_ty) * tl.load(scales + at)
    tl.store(out + at, tl.dot(tl.load(a + at), tl.where(tl.load(kept + at) != 0, weights, 0)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_each_weight_of_a_pair_has_its_own_mask(device, dtype):
    a, byte = small(device, 64, 64, dtype=dtype), torch.randint(-128, 128, (64, 64)).to(device)
    kept = torch.rand(64, 64).to(device) < 0.5
    scales = small(device, 64, 64, dtype=dtype).where(kept, float("nan"))
    out = poison(device, 64, 64, dtype=torch.float32)
    masked_weights[(1,)](a, byte.to(torch.int8), scales, kept.to(torch.int8), out)
    assert_equal(out, a.double() @ ((byte & 15) * scales.double()).where(kept, 0))
