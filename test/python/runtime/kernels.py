import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def copy(src, dst, n, BLOCK: tl.constexpr = 32):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(src + i, mask=i < n), mask=i < n)


@blockdsl.jit
def put(out, value):
    tl.store(out, value)


def fresh(kernel, **options):
    """The same source with nothing compiled, as in another process."""
    return blockdsl.jit(**options)(kernel.fn)
