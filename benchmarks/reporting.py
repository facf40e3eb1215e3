"""Formatting benchmark results, and describing the processor and a process's memory usage."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from foodsignal.utils.markdown import render_row, render_table

# By flag in /proc/cpuinfo, the fastest first.
_VECTOR_EXTENSIONS = {
    "amx_int8": "AMX",
    "avx512_vnni": "AVX-512 with VNNI",
    "avx512f": "AVX-512",
    "avx2": "AVX2",
}


def format_median_and_range(values: Sequence[float], digits: int = 0) -> str:
    """Return "median (min to max)", or a single value alone, with `digits` decimals."""
    median = f"{statistics.median(values):,.{digits}f}"
    if len(values) == 1:
        return median
    return f"{median} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as soon as `rows` yields it."""
    print("\n" + render_table(headers, []))
    for row in rows:
        print(render_row(row), flush=True)


def describe_processor() -> str:
    """Return the processor's name, its usable cores and its widest vector instructions."""
    cpu_info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.+)", cpu_info)
    flags = set(cpu_info.split())
    parts = [
        name[1] if name else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        *[label for flag, label in _VECTOR_EXTENSIONS.items() if flag in flags][:1],
    ]
    if thread_count := os.environ.get("OMP_NUM_THREADS"):
        parts.append(f"OMP_NUM_THREADS={thread_count}")
    return ", ".join(parts)


def read_memory_megabytes(pid: int | str, kind: str = "HWM") -> float:
    """Return a process's peak resident memory, or its current one if `kind` is "RSS"."""
    status = Path(f"/proc/{pid}/status").read_text()
    (kilobytes,) = re.findall(rf"Vm{kind}:\s+(\d+)", status)
    return int(kilobytes) / 1024
