"""Tensors: their values, where their bytes are, and moving them."""

from .values import Vocab as Vocab  # stored pickles name it by this path
