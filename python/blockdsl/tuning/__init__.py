"""Decorators that choose a kernel's compile-time arguments."""
