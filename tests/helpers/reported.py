"""Files with something to report, and the figures of a page."""

import json
import re
from pathlib import Path

import numpy as np
from graphs import Net

import paddleio
from paddleio._cli import main

MARKUP = '</script><img src=x onerror=alert(1)><!--$style&amp;"\u202e\x1b[2J'


def report(folder, *arguments):
    page = Path(folder, "page.html")
    assert main(["report", *map(str, arguments), "-o", str(page)]) == 0
    return page


def figures_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


def checkpoint(path, shift=0.0):
    normal = np.random.default_rng(0).standard_normal(5000).astype("f4")
    tensors = {
        "normal": normal + shift,
        "broken": np.array([0, 1, 1, 1, 1, np.nan, np.nan, -np.inf], "f4"),
        "large": np.append(normal * 1e4, [65519, 65520, -1e5]).astype("f4"),
        "vast": np.array([-1.7e308, 1.7e308]),
        "ids": np.array([0, 10**6]),
        "flags": np.array([True, False]),
        "half": paddleio.cast(normal, "bfloat16"),
        "complex": np.array([3 + 4j], "complex64"),
        "empty": np.zeros((0, 3), "f4"),
        MARKUP: np.full(3, np.nan, "f4"),
    }
    paddleio.save(path, tensors)
    return path


def chain(folder, layers, *, wrong_at=None, last="relu"):
    """Twice as many operators as `layers`, and one more, which makes a variable with markup for a name."""
    net = Net()
    x = net.input(1, 8)
    for at in range(layers):
        weight = np.linalg.qr(net.rng.standard_normal((8, 8)))[0].astype("f4") * (1.5 if at == wrong_at else 1)
        x = net.op("abs", X=net.op("matmul_v2", X=x, Y=net.weight(values=weight)))
    net.fetch(net.op(last, net._declare(MARKUP), X=x))
    return net.save(folder)
