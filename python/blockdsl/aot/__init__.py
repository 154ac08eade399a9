"""Exports kernels ahead of time, for C and C++ programs."""
