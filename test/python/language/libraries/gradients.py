"""Compares an operator with a reference in plain torch, forward and backward."""

import os

import torch


def _results(function, inputs, device):
    inputs = [x.detach().to(device).requires_grad_(x.is_floating_point()) for x in inputs]
    # Some operators overwrite their inputs, or the gradients that they are given.
    outputs = function(*(x.clone() for x in inputs))
    outputs = [x for x in (outputs if isinstance(outputs, tuple) else [outputs]) if x is not None]
    return inputs, outputs


def compare(device, operator, reference, inputs, backward=True):
    """Each output and gradient must be right to 0.1% of its norm, or 1% where dots use tf32."""
    generator, found = torch.Generator(), []
    for function, place in ((operator, device), (reference, "cpu")):
        leaves, outputs = _results(function, inputs, place)
        values = [output.detach().cpu().clone() for output in outputs]
        if backward:
            generator.manual_seed(0)
            weights = [torch.randn(x.shape, generator=generator).to(place) for x in outputs]
            sum((x * weight).sum() for x, weight in zip(outputs, weights, strict=True)).backward()
            values += [leaf.grad for leaf in leaves if leaf.requires_grad]
        found.append(values)
    narrow = any(x.is_floating_point() and x.itemsize < 4 for x in inputs)
    exact = device == "cpu" and "BLOCKDSL_EMULATE" not in os.environ and not narrow
    for place, (got, want) in enumerate(zip(*found, strict=True)):
        if want is not None:
            error = (got.cpu().double() - want.double()).norm() / want.double().norm()
            assert error < (1e-3 if exact else 1e-2), f"value {place} errs by {error:.1e}"
