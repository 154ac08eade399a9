"""`@jit`: specialises a kernel for its arguments, has it compiled, and launches it."""
