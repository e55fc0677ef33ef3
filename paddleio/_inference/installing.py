"""`install`, and the little of `paddle` that the toolkits use around its predictor."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from .._errors import UnsupportedError
from . import build

_FOR_CHILDREN = os.path.join(os.path.dirname(__file__), "path")
_WHAT_THIS_IS = (
    "this `paddle` is paddleio's stand-in, which only runs exported models through paddle.inference, on NumPy arrays; "
    "for anything else, install paddlepaddle and run without paddleio.inference"
)
_OTHER_BUILDS = "cinn custom_device distribute ipu rocm xpu".split()
_DEVICE = {
    **{f"is_compiled_with_{kind}": lambda *_, **__: False for kind in _OTHER_BUILDS},
    "is_compiled_with_cuda": build.is_compiled_with_cuda,
    "get_device": build.get_device,
}
_MODULES: dict[str, dict[str, Any]] = {
    # Once `paddle` is imported, einops asks it about every kind of array, before it asks NumPy or PyTorch.
    "paddle": {**_DEVICE, "__version__": build.VERSION, "is_tensor": lambda _: False},
    "paddle.device": _DEVICE,
    "paddle.device.cuda": {"device_count": build.device_count},
    "paddle.inference": {},
}


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"there is no {self.__name__}.{name}: {_WHAT_THIS_IS}")


class _Importer:
    """Comes before the importers that could find a real Paddle."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name in _MODULES:
            return ModuleSpec(name, self, origin="paddleio.inference", is_package=True)  # type: ignore[arg-type]
        if name.startswith("paddle."):
            # Under the submodule's own name, `from paddle import nn` would replace this message.
            raise ModuleNotFoundError(f"there is no {name}: {_WHAT_THIS_IS}", name="paddle")
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name == "paddle.inference":
            sys.modules[name] = importlib.import_module("paddleio.inference")
        vars(module).update(_MODULES[name])
        for child in _MODULES:
            if child.rpartition(".")[0] == name:
                importlib.import_module(child)


_IMPORTER = _Importer()


def install() -> None:
    """Makes `import paddle` and `import paddle.inference` give the stand-in, even where Paddle is installed.

    It holds in this process and in those that `multiprocessing` starts from it. Nothing is written to disk.
    """
    if not isinstance(sys.modules.get("paddle"), _StandIn | None):
        raise UnsupportedError("Paddle has been imported already; call paddleio.inference.install() before that")
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    if _FOR_CHILDREN not in sys.path:
        sys.path.insert(1, _FOR_CHILDREN)  # programs expect their own folder first
    # PaddleX remembers that it found no Paddle, as after a first try in a notebook.
    if paddlex := sys.modules.get("paddlex.utils.deps"):
        paddlex.is_dep_available.cache_clear()
