"""The model bundle: a directory of safetensors and JSON files. Loading one runs no code from it."""

import tempfile
from collections.abc import Mapping, Set
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from foodsignal.classifier.manifest import DecisionRule, Manifest, NetworkKind, Provenance
from foodsignal.classifier.model_card import render_model_card
from foodsignal_schemas.errors import UserError

FORMAT_VERSION = 2
DEFAULT_BUNDLE_DIRECTORY = Path(__file__).parent / "default"
# Several times faster than the default, and less accurate.
STARTER_BUNDLE_DIRECTORY = Path(__file__).parent / "starter"

MANIFEST_FILE = "bundle.json"
WEIGHTS_FILE = "weights.safetensors"
TOKENIZER_FILE = "tokenizer.json"
TRAINING_DIGESTS_FILE = "seen.safetensors"
CARD_FILE = "card.md"
_BUNDLE_FILES = (MANIFEST_FILE, WEIGHTS_FILE, TOKENIZER_FILE, TRAINING_DIGESTS_FILE, CARD_FILE)

type Tensors = dict[str, NDArray[Any]]


class Network(msgspec.Struct, frozen=True):
    """Weights and configuration that map a text to one logit per label, then one per hazard."""

    kind: NetworkKind
    config: dict[str, Any]
    tensors: Tensors
    tokenizer: str | None = None

    @property
    def is_mean_pooled_bert(self) -> bool:
        """Whether this neural network has the architecture of `cpu.bert` and `gpu.bert`."""
        encoder_config = self.config["encoder"] or {}
        return (
            encoder_config.get("model_type") == "bert"
            and encoder_config.get("hidden_act") == "gelu"
            and self.config["pooling"] == "mean"
            and not self.config.get("perceptron")
        )

    def get_prefixed_tensors(self, prefix: str) -> Tensors:
        """Return the tensors of the nested network under `prefix`, with the prefix removed."""
        return {
            name.removeprefix(prefix): tensor
            for name, tensor in self.tensors.items()
            if name.startswith(prefix)
        }

    def add_tensor_prefix(self, prefix: str) -> Tensors:
        return {prefix + name: tensor for name, tensor in self.tensors.items()}


@dataclass(frozen=True)
class Bundle:
    """A manifest and the contents of the files that it lists, by file name."""

    manifest: Manifest
    contents: dict[str, bytes]

    @classmethod
    def from_network(
        cls,
        network: Network,
        decision: DecisionRule,
        provenance: Provenance,
        training_digests: Set[int],
    ) -> Self:
        digests = np.array(sorted(training_digests), np.int64)
        contents = {
            WEIGHTS_FILE: safetensors.numpy.save(network.tensors),
            TRAINING_DIGESTS_FILE: safetensors.numpy.save({"digests": digests}),
        }
        if network.tokenizer is not None:
            contents[TOKENIZER_FILE] = network.tokenizer.encode()
        # A JSON round trip, so that the name is computed from the values that `load` will see.
        config = msgspec.json.decode(msgspec.json.encode(network.config))
        manifest = Manifest(
            format=FORMAT_VERSION,
            name="",
            kind=network.kind,
            config=config,
            decision=decision,
            provenance=provenance,
            sha256={},
        )
        return cls(_add_checksums(manifest, contents), contents)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], origin: str) -> Self:
        """Parse `files` and verify their checksums. Raises `UserError`, which names `origin`."""
        try:
            version = msgspec.json.decode(files[MANIFEST_FILE])["format"]
            if version > FORMAT_VERSION:
                raise UserError(
                    "{origin} has bundle format {version}; upgrade Foodsignal",
                    origin=origin,
                    version=version,
                )
            manifest = Manifest.from_json(files[MANIFEST_FILE])
            contents = {name: files[name] for name in manifest.sha256}
            if _add_checksums(manifest, contents) != manifest:
                raise ValueError("its checksum does not match")
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise UserError(
                "{origin} is damaged ({cause}); copy or train it again", origin=origin, cause=cause
            ) from None
        return cls(manifest, contents)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the bundle in `directory`. A nonexistent `starter` means the packaged starter."""
        if directory == Path(STARTER_BUNDLE_DIRECTORY.name) and not directory.exists():
            directory = STARTER_BUNDLE_DIRECTORY
        if not (directory / MANIFEST_FILE).is_file():
            raise UserError(
                "{directory} has no {file_name}; pass a directory that `train` wrote",
                directory=str(directory),
                file_name=MANIFEST_FILE,
            )
        paths = (directory / name for name in _BUNDLE_FILES)
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        return cls.from_files(files, str(directory))

    @property
    def name(self) -> str:
        """The recipe, followed by a hash of everything that affects predictions."""
        return self.manifest.name

    def load_network(self) -> Network:
        tensors = safetensors.numpy.load(self.contents[WEIGHTS_FILE])
        tokenizer_bytes = self.contents.get(TOKENIZER_FILE)
        tokenizer = None if tokenizer_bytes is None else tokenizer_bytes.decode()
        return Network(self.manifest.kind, self.manifest.config, tensors, tokenizer)

    def load_training_digests(self) -> set[int]:
        """Return the digests of the training texts, so that evaluation can exclude those texts."""
        tensors = safetensors.numpy.load(self.contents[TRAINING_DIGESTS_FILE])
        return set(tensors["digests"].tolist())

    def to_files(self) -> dict[str, bytes]:
        manifest_json = msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n"
        card = render_model_card(self.manifest).encode()
        return self.contents | {MANIFEST_FILE: manifest_json, CARD_FILE: card}

    def save(self, directory: Path) -> None:
        """Write the bundle to `directory` completely or not at all, replacing an earlier bundle."""
        check_destination(directory)
        directory = directory.resolve()
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".") as temporary_directory:
            staging_directory = Path(temporary_directory, "new")
            staging_directory.mkdir()
            for name, content in self.to_files().items():
                (staging_directory / name).write_bytes(content)
            if directory.exists():
                directory.rename(Path(temporary_directory, "old"))
            staging_directory.rename(directory)


def check_destination(directory: Path) -> None:
    """Raise `UserError` if `directory` exists and is neither empty nor a bundle."""
    if not directory.exists():
        return
    if not directory.is_dir() or any(
        path.name not in _BUNDLE_FILES for path in directory.iterdir()
    ):
        raise UserError(
            "{directory} holds other files; choose a new or empty directory",
            directory=str(directory),
        )


def _add_checksums(manifest: Manifest, contents: Mapping[str, bytes]) -> Manifest:
    """Return a copy of `manifest` whose `sha256` and `name` are computed from `contents`."""
    checksums = {name: sha256(content).hexdigest() for name, content in contents.items()}
    hashed_fields = (manifest.kind, manifest.config, manifest.decision, checksums)
    digest = sha256(msgspec.json.encode(hashed_fields, order="sorted")).hexdigest()
    name = f"{manifest.provenance.recipe}-{digest[:12]}"
    return msgspec.structs.replace(manifest, name=name, sha256=checksums)
