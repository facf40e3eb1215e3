"""Running heavy jobs in a subprocess, which isolates their memory use and crashes."""

import os
import subprocess
import threading
from collections.abc import Sequence

import loky

_POLL_INTERVAL_SECONDS = 0.2


def run_process(command: Sequence[str], stop: threading.Event) -> int:
    """Run `command` and return its exit status. Blocks; terminates the process if `stop` is set."""
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            if stop.wait(_POLL_INTERVAL_SECONDS):
                process.terminate()
                break
    return process.returncode


def lower_process_priority(niceness: int = 19) -> None:
    """Add `niceness` to this process's, and limit its thread pools to half the CPU count.

    Call before importing NumPy, which reads the limits at import.
    """
    os.nice(niceness)
    thread_count = str(max(1, loky.cpu_count() // 2))
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = thread_count
