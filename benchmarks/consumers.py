"""The programs that the stream benchmarks run: the worker, its baselines and earlier versions."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from tests.support.system import ROOT, Cli

FOODSIGNAL = "Foodsignal"
_PACKAGE_DIRECTORIES = ("console", "core", "schemas", "streamer", "trainer")
# Installed apart from the project's libraries, because it requires an older pydantic.
_QUIX_DIRECTORY = ROOT / ".tools/quix"


class Consumer(NamedTuple):
    name: str = FOODSIGNAL
    module: str = "foodsignal_console"
    # Searched before the installed packages.
    python_path: tuple[Path, ...] = ()
    # None for the model that is packaged with the code.
    model_directory: Path | None = None

    def start_process(self, cli: Cli, **settings: str) -> subprocess.Popen[bytes]:
        directories = filter(None, [*self.python_path, os.environ.get("PYTHONPATH")])
        python_path = os.pathsep.join(map(str, directories))
        return cli.start(
            "stream",
            module=self.module,
            python_path=python_path,
            model=self.model_directory,
            **settings,
        )


def create_baselines(model_directory: Path | None) -> list[Consumer]:
    """Return the other frameworks, with Foodsignal's pipeline. Installs Quix Streams if needed."""
    if not _QUIX_DIRECTORY.exists():
        uv = next(ROOT.glob(".tools/uv/bin/uv"), "uv")
        options = "-q", "--python", sys.executable, "--target", _QUIX_DIRECTORY
        subprocess.run([uv, "pip", "install", *options, "quixstreams"], check=True)
    (distribution,) = _QUIX_DIRECTORY.glob("quixstreams-*.dist-info")
    name = f"Quix Streams {distribution.stem.removeprefix('quixstreams-')}"
    return [
        Consumer(name, "benchmarks.baselines.quix_sink", (_QUIX_DIRECTORY,), model_directory),
        Consumer("Faust, `take`", "benchmarks.baselines.faust_take", (), model_directory),
    ]


@contextmanager
def check_out_version(version: str) -> Iterator[Consumer]:
    """Yield the worker of `version`, a source directory or a git revision, with its own model.

    It runs on the libraries that are installed now.
    """
    if Path(version).is_dir():
        directory = Path(version).resolve()
        yield _create_version_consumer(directory.name, directory)
        return
    archive = subprocess.check_output(["git", "archive", version], cwd=ROOT)
    with tempfile.TemporaryDirectory() as temporary_directory:
        with tarfile.open(fileobj=BytesIO(archive)) as source:
            source.extractall(temporary_directory)
        yield _create_version_consumer(version, Path(temporary_directory))


def _create_version_consumer(label: str, directory: Path) -> Consumer:
    name = f"Version {label}"
    # Version 0.1 has its packages at the top level.
    if (directory / "console/__main__.py").exists():
        return Consumer(name, "console", (directory,))
    return Consumer(name, python_path=tuple(directory / path for path in _PACKAGE_DIRECTORIES))
