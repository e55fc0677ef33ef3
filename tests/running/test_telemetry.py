"""ONNX Runtime's reports to its maker are off by default. A stand-in takes its place, so none can be sent."""

import os
import subprocess
import sys

import pytest

STAND_IN = """
import os
print("imported with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("switched off")
def __getattr__(name):
    if not name.startswith("__"):
        raise SystemExit
    raise AttributeError(name)
"""


@pytest.mark.parametrize(
    ("choice", "first", "expected"),
    [
        (None, "", ["imported with 1", "switched off"]),
        ("", "", ["imported with 1", "switched off"]),
        (None, "import onnxruntime", ["imported with None", "switched off"]),
        ("0", "", ["imported with 0"]),
        ("0", "import onnxruntime", ["imported with 0"]),
    ],
)
def test_reports_are_off_unless_the_user_has_chosen(tmp_path, choice, first, expected):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    variables = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    variables |= {} if choice is None else {"ORT_DISABLE_TELEMETRY": choice}
    model = os.path.join(os.path.dirname(__file__), "../../examples/digits")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{first}\nimport paddleio; paddleio.Predictor({model!r})"
    printed = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert list(dict.fromkeys(printed.splitlines())) == expected
