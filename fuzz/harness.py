"""Runs one Python target under atheris. Given files instead of a corpus, it runs just those.

A finding is any exception but a PaddleIOError, a foreign warning, a long run or a large allocation. The first input of
each kind is kept in ./findings, and the run goes on.
"""

import itertools
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import atheris
import onnx  # noqa: F401  (with ml_dtypes it is slow to import, which would pass for a hang)

MOST_CPU_SECONDS = 3


class Hang(BaseException):
    pass


def cap_memory(growth):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limit = pages * resource.getpagesize() + growth
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def keep(error, data):
    frames = traceback.extract_tb(error.__traceback__)
    place = [frame for frame in frames if "/paddleio/" in frame.filename][-1:] or frames[-1:]
    path = Path("findings", f"{type(error).__name__}-{Path(place[0].filename).stem}-{place[0].lineno}")
    if not path.exists():
        traceback.print_exception(error, limit=-8)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)


def main(name, *arguments):
    # Tracing costs more than parsing, so only the branches of the target's own parser are traced.
    from targets import TARGETS

    import paddleio

    target, numbers, current, seen = TARGETS[name], itertools.count(1), 0, None
    for function in target.functions():
        function.__code__ = atheris.patch_code(function.__code__, trace_dataflow=False)

    def watch(*_):
        nonlocal seen
        if seen == current != 0:
            raise Hang
        seen = current

    def run(data):
        nonlocal current
        try:
            current = next(numbers)
            target.run(data)
        except paddleio.PaddleIOError as error:
            str(error)
        except (Exception, Hang) as error:
            keep(error, data)
        finally:
            current = 0

    def mutate(data, most, seed):
        return target.mutate(data, seed, lambda part: atheris.Mutate(part, most))[:most]

    warnings.simplefilter("error")
    warnings.simplefilter("ignore", paddleio.PaddleIOWarning)
    cap_memory(target.memory)
    signal.signal(signal.SIGVTALRM, watch)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS, MOST_CPU_SECONDS)
    atheris.Setup([name, *arguments], run, **({"custom_mutator": mutate} if target.mutate else {}))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
