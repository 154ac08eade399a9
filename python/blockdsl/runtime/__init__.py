"""Launches compiled artifacts on arrays. It knows nothing of Python source or the compiler."""
