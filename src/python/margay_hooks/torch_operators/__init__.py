"""Runs PyTorch's CUDA operators as its CPU operators, each as work in its stream.

registration   which operators are replaced, and the few that need more than their CPU form
operator       one call: its arguments, its results, and what it declares
memory         device tensors as the CPU sees them, and as regions
precision      16-bit floats, computed as on a GPU
unfused        the operators that only CUDA has
unset          which results depend on unset elements

src/python/operators.cpp says how the work keeps its place in the stream.
"""
