"""Text classification, and the contest of any encoder task.

attend starts from text; the peers get ids that are already sorted into batches.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from contest import FAR_BEHIND, Entrant, Table, note, python_entrant, wait_until_idle
from conversation import Conversation
from corpus import IMDB, SST2, random_texts, read_texts, whole_words
from encoder_peers import Batch, Checkpoint, Peer
from options import Options, model_folder, shapes
from ours import classify_command, model_worker
from worker import command_entrant

TOLERANCES = {"fp32": (2e-4, "largest"), "bf16": (0.5, "largest"), "int8": (1.0, "mean")}  # of a logit
SHAPES = "1x16,1x128,1x512,8x128,32x24"
BUDGETS = [256, 512, 1024, 2048]  # padded tokens in a batch
TRIAL_TOKENS = 2000
Ids = list[list[int]]


@dataclass
class Workload:
    name: str
    texts: Callable[[int], list[str]]  # of a call
    shape: tuple[int, int] | None = None  # where all texts have one length


def workloads(
    checkpoint: Checkpoint, default_shapes: str, sentences: tuple[str, str, int | None]
) -> list[Workload]:
    """Random texts of each shape, reviews, and `sentences`: their name, their file and how many."""
    options, words = checkpoint.options, whole_words(checkpoint.tokenizer)
    beside = len(checkpoint.encode([""])[0]) - 2  # the tokens of a query
    found = [
        Workload(f"{b}x{n}", cache(partial(random_texts, words, b, n - beside)), (b, n))
        for b, n in options.shapes or shapes(default_shapes)
    ]

    def add(name: str, file: str, limit: int | None) -> None:
        if options.wants_workload(name) and (texts := read_texts(options, file, limit)):
            found.append(Workload(name, lambda number: texts))

    add(f"IMDB, {options.reviews} reviews", IMDB, options.reviews)
    add(*sentences)
    return [workload for workload in found if options.wants_workload(workload.name)]


def group_by_length(ids: Ids, budget: int) -> list[list[int]]:
    """Indices of texts, longest first, in groups whose padded size is within the budget."""
    groups: list[list[int]] = []
    for index in sorted(range(len(ids)), key=lambda index: -len(ids[index])):
        if not groups or (len(groups[-1]) + 1) * len(ids[groups[-1][0]]) > budget:
            groups.append([])
        groups[-1].append(index)
    return groups


def padded_batches(checkpoint: Checkpoint, ids: Ids, budget: int) -> list[Batch]:
    def pad(rows: Ids) -> Any:
        return np.array([row + [0] * (len(rows[0]) - len(row)) for row in rows], np.int64)

    groups = [[ids[index] for index in group] for group in group_by_length(ids, budget)]
    return [
        checkpoint.complete({"input_ids": pad(rows), "attention_mask": pad([[1] * len(r) for r in rows])})
        for rows in groups
    ]


def trial_pace(peer: Peer, batches: list[Batch], threads: int) -> float:
    """Seconds for a real token, on a sample of the batches that fills every stream equally."""
    count = -(-TRIAL_TOKENS // batches[0]["input_ids"].size // threads) * threads
    sample = [batches[int((i + 0.5) * len(batches) / count)] for i in range(count)]
    wait_until_idle()
    start = time.perf_counter()
    peer.classify(sample)
    return (time.perf_counter() - start) / sum(int(batch["attention_mask"].sum()) for batch in sample)


def budgets_for_corpus(checkpoint: Checkpoint, peers: list[Peer], ids: Ids) -> list[tuple[Peer, int]]:
    """Each peer with the batch size that it is fastest at. Those far behind are left out."""
    options = checkpoint.options
    if options.rounds == 0:
        return [(peer, BUDGETS[1]) for peer in peers]
    batches = {budget: padded_batches(checkpoint, ids, budget) for budget in BUDGETS}
    bests = [min((trial_pace(peer, batches[b], options.threads), b) for b in BUDGETS) for peer in peers]
    kept = []
    for peer, (pace, budget) in zip(peers, bests, strict=True):
        if pace <= FAR_BEHIND * min(bests)[0]:
            kept.append((peer, budget))
        else:
            name = f"{peer.engine} {peer.setting}".strip()
            note(f"{name} is left out: {pace / min(bests)[0]:.1f} times slower in a trial")
    return kept


def budgets_for_shape(options: Options, peers: list[Peer], shape: tuple[int, int]) -> list[tuple[Peer, int]]:
    """One batch, except in throughput mode, where each stream gets a share."""
    texts, tokens = shape
    share = -(-texts // options.threads)
    return [
        (peer, tokens * (share if "throughput" in peer.setting else texts))
        for peer in peers
        if "throughput" not in peer.setting or texts > 1
    ]


def peer_entrants(
    checkpoint: Checkpoint, peers: list[Peer], workload: Workload, precision: str
) -> list[Entrant]:
    @cache
    def ids(number: int) -> Ids:
        return checkpoint.encode(workload.texts(number))

    def entrant(peer: Peer, budget: int) -> Entrant:
        order = np.concatenate(group_by_length(ids(0), budget))  # the lengths are the same in every call
        batching = [] if workload.shape else [f"batches of {budget} tokens"]
        return python_entrant(
            peer.engine,
            ", ".join(filter(None, [peer.setting, *batching])),
            peer.classify,
            prepare=lambda number: padded_batches(checkpoint, ids(number), budget),
            finish=lambda logits: np.concatenate(logits)[np.argsort(order)],
        )

    if not workload.shape:
        return [entrant(*choice) for choice in budgets_for_corpus(checkpoint, peers, ids(0))]
    if np.shape(ids(0)) != workload.shape:
        raise RuntimeError(f"the texts of {workload.name} have the shape {np.shape(ids(0))}")
    if checkpoint.wants_openvino(precision):
        peers = [*peers, *checkpoint.openvino_peers(precision, "latency", workload.shape)]
    return [entrant(*choice) for choice in budgets_for_shape(checkpoint.options, peers, workload.shape)]


def our_interfaces(
    stack: ExitStack, checkpoint: Checkpoint, precision: str, **settings: Any
) -> list[Callable[..., Entrant]]:
    """From C++, and for a classifier through the command too. Each takes a workload's texts."""
    name, options, folder = f"attend {precision}", checkpoint.options, checkpoint.folder
    worker = model_worker(stack, options, checkpoint.job, folder, precision=precision, **settings)
    if checkpoint.job != "classify":
        return [partial(worker.entrant, name=name)]
    command = Conversation(stack, *classify_command(options, folder, precision), "--input", "-")
    command.ask(b"ready\n")
    return [partial(worker.entrant, name=name), partial(command_entrant, command, name=name)]


def compare(
    title: str,
    checkpoint: Checkpoint,
    chosen: list[Workload],
    tolerances: dict[str, tuple[float, str]],
    **settings: Any,
) -> bool:
    """A table for each class of precisions. `settings` go to attend's worker."""
    options = checkpoint.options
    outputs_agree = True
    for theirs, ours in options.classes().items():
        table = Table(f"{title}, peers in {theirs}", options.threads, options.rounds, *tolerances[theirs])
        with ExitStack() as stack:
            peers = list(checkpoint.peers(theirs))
            for peer in peers:  # so that no trial pays for a first call
                peer.classify(padded_batches(checkpoint, [[1] * 8] * options.threads, 8))
            interfaces = [
                way for precision in ours for way in our_interfaces(stack, checkpoint, precision, **settings)
            ]
            for workload in chosen:
                entrants = [interface(workload.texts) for interface in interfaces]
                entrants += peer_entrants(checkpoint, peers, workload, theirs)
                table.add(workload.name, entrants)
        outputs_agree &= table.print()
    return outputs_agree


def run(options: Options) -> bool:
    checkpoint = Checkpoint(options, model_folder(options.model))
    chosen = workloads(checkpoint, SHAPES, ("SST-2 dev", SST2, None))
    return compare(f"Encoder, {options.model}", checkpoint, chosen, TOLERANCES)
