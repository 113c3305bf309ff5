"""Finds how large int8 weights may be on this CPU.

x86 CPUs without VNNI add pairs of uint8 * int8 products in 16 bits, which overflows unless the signed side keeps to 7
bits. The runtime does not say which kernel it has picked, so the worst case is simply tried.
"""

from functools import cache
from pathlib import Path

import numpy as np

from hearsee.engine.cache import compiled
from hearsee.engine.session import Session

_SIZE = 16


@cache
def signed_peak() -> int:
    """127, or 63 where that would overflow."""
    folder = compiled("", [], [Path(__file__)], {}, _build)
    product = Session(folder / "product.onnx", threads=1)(x=np.full((_SIZE, _SIZE), 255, np.uint8))["y"]
    return 127 if (product == _SIZE * 255 * 127).all() else 63


def _build(folder: Path) -> None:
    from hearsee.engine.graph import Graph

    graph = Graph(folder / "product.weights")
    x = graph.input("x", np.uint8, [_SIZE, _SIZE])
    graph.save(folder / "product.onnx", {"y": graph.op("MatMulInteger", x, np.full((_SIZE, _SIZE), 127, np.int8))})
