"""The kernel may hand a signal to any thread, and then nothing wakes a main thread that waits for long."""

import os
import signal
import subprocess
import sys

import pytest

WAITS = {
    "pause": "from paddleio._bytes.waiting import pause as wait; argument = 600",
    "worker": """from paddleio._verifying import real_programs
real_programs._WORKER, argument = "-c", "import time; time.sleep(600)"
wait = functools.partial(real_programs._call, sys.executable)""",
}
SCRIPT = """
import functools, signal, sys, threading
{}
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)).start()
wait(argument)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_though_another_thread_gets_it(wait):
    result = subprocess.run([sys.executable, "-c", SCRIPT.format(WAITS[wait])], capture_output=True, timeout=120)
    assert result.returncode == -signal.SIGINT, result.stderr
