"""Whether a peer's setting keeps fp32's labels: at most one in 1,000 may change on the evaluation sets."""

from functools import cache
from typing import Any

import numpy as np
from contest import note
from corpus import AMAZON, IMDB, SST2, read_texts
from encoder_peers import Checkpoint, Peer
from machine import with_version

MOST_CHANGED = 0.001
REVIEWS_AT_ONCE = 100


def labels_of(logits: Any) -> Any:
    return logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)


def margins(logits: Any) -> Any:
    return np.abs(logits[:, 0]) if logits.shape[1] == 1 else np.ptp(np.sort(logits)[:, -2:], axis=1)


def peer_logits(peer: Peer, checkpoint: Checkpoint, texts: list[str]) -> Any:
    """One text at a time, since a batch shares one scale in ONNX Runtime."""
    return np.concatenate(
        peer.classify([checkpoint.padded_batches([row], len(row))[0] for row in checkpoint.encode(texts)])
    )


@cache
def evaluation_parts(checkpoint: Checkpoint) -> list[list[str]]:
    options = checkpoint.options
    reviews = read_texts(options, IMDB, options.agreement_reviews)
    parts = [reviews[first : first + REVIEWS_AT_ONCE] for first in range(0, len(reviews), REVIEWS_AT_ONCE)]
    return [read_texts(options, SST2), read_texts(options, AMAZON), *parts]


def changes_few(peer: Peer, checkpoint: Checkpoint, parts: list[list[str]]) -> bool:
    """It stops at the first change too many. Close calls come first, so a peer that fails does so early."""
    allowed = int(MOST_CHANGED * sum(map(len, parts)))
    changed = 0
    for texts in parts:
        exact = checkpoint.exact_outputs(texts)
        labels = labels_of(exact)
        for index in np.argsort(margins(exact)):
            changed += labels_of(peer_logits(peer, checkpoint, [texts[index]]))[0] != labels[index]
            if changed > allowed:
                note(f"{peer.engine} ({peer.arithmetic}) changes more than {allowed} labels")
                return False
    return True


def keeps_labels(peer: Peer, checkpoint: Checkpoint) -> bool:
    """The answer is cached. Without --data it is not known, and is taken to be no."""
    options = checkpoint.options
    if options.data is None:
        return False
    parts = evaluation_parts(checkpoint)
    key = (
        with_version(peer.engine),
        with_version("NNCF"),
        peer.arithmetic,
        options.host.instruction_set,
        parts,
    )
    return bool(checkpoint.cached_array(key, lambda: changes_few(peer, checkpoint, parts)))
