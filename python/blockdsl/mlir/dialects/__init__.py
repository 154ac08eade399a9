"""Classes that build and read ops, in one module for each dialect."""
