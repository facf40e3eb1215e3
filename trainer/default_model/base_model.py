"""The released networks from which the build continues.

Training the encoder, and distilling it into the CNN, takes a day on two slow cores. The commit
`BASE_COMMIT` has the result, and the build that made it from public encoders.
"""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from foodsignal.classifier.bundle import (
    MANIFEST_FILE,
    TOKENIZER_FILE,
    TRAINING_DIGESTS_FILE,
    WEIGHTS_FILE,
    Bundle,
    Network,
)
from foodsignal.classifier.cascade import CascadeStages

BASE_COMMIT = "29d1943"
ENCODER_EMBEDDINGS = "encoder.embeddings.word_embeddings.weight"
CNN_EMBEDDINGS = "encoder.weight"
_MIN_CHARACTER_COUNT = 3


def load_base_bundle() -> Bundle:
    """Read the default bundle of `BASE_COMMIT` from this clone's history."""
    files = {
        name: subprocess.check_output(
            ["git", "show", f"{BASE_COMMIT}:classifier/default/{name}"], cwd=Path(__file__).parent
        )
        for name in (MANIFEST_FILE, WEIGHTS_FILE, TOKENIZER_FILE, TRAINING_DIGESTS_FILE)
    }
    return Bundle.from_files(files, BASE_COMMIT)


def extend_vocabulary(stages: CascadeStages, texts: Sequence[str]) -> CascadeStages:
    """Add a token for each unknown character that is frequent in the normalized `texts`.

    The base vocabulary lacks much of Cantonese. A new token starts as a copy of the unknown token.
    """
    specification = json.loads(stages.encoder.tokenizer or "")
    vocabulary = specification["model"]["vocab"]
    known_pieces = {piece for piece, _ in vocabulary}
    characters = sorted(
        character
        for character, count in Counter("".join(texts)).items()
        if count >= _MIN_CHARACTER_COUNT and character not in known_pieces and character.strip()
    )
    rows = np.append(
        np.arange(len(vocabulary)), np.full(len(characters), specification["model"]["unk_id"])
    )
    lowest_score = min(score for _, score in vocabulary)
    vocabulary += [[character, lowest_score] for character in characters]
    tokenizer = json.dumps(specification, ensure_ascii=False, separators=(",", ":"))

    cnn = _select_embeddings(stages.distilled_cnn, CNN_EMBEDDINGS, rows)
    encoder = _select_embeddings(stages.encoder, ENCODER_EMBEDDINGS, rows)
    transformer_config = encoder.config["encoder"] | {"vocab_size": len(rows)}
    return stages._replace(
        distilled_cnn=replace(
            cnn, config=cnn.config | {"vocabulary": len(rows)}, tokenizer=tokenizer
        ),
        encoder=replace(
            encoder, config=encoder.config | {"encoder": transformer_config}, tokenizer=tokenizer
        ),
    )


def _select_embeddings(network: Network, table_name: str, rows: np.ndarray) -> Network:
    """Return `network` with `rows` of its embedding table, which may be compressed."""
    # The bit planes of a compressed table have one more leading axis than its scales.
    tensors = {
        name: tensor.take(rows, axis=1 if tensor.dtype == np.uint8 else 0)
        for name, tensor in network.tensors.items()
        if name.startswith(table_name)
    }
    return replace(network, tensors=network.tensors | tensors)
