"""What a spawned process finds as `paddle`. It gives way to the stand-in."""

import importlib
import sys

from paddleio.inference import install

del sys.modules["paddle"]
install()
importlib.import_module("paddle")
