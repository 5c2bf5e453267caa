"""The contest of any encoder task.

attend starts from text; the peers get ids that are already sorted into batches.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from contest import Entrant, Table, compete, contenders, note, python_entrant, wait_until_idle
from conversation import Conversation
from corpus import IMDB, random_texts, read_texts, whole_words
from encoder_peers import Batch, Checkpoint, Ids, Peer, in_text_order
from labels import keeps_labels
from options import PRECISIONS, Options, shapes
from ours import command, model_worker
from results import LABELS
from worker import command_entrant, ranking_entrant

TOLERANCES = {"fp32": (2e-4, "largest"), "bf16": (0.5, "largest"), "int8": (1.0, "mean")}  # of a logit
BUDGETS = [512, 256, 1024, 2048]  # padded tokens in a batch
TRIAL_TOKENS = 1500
HOPELESS = 1.5  # a peer that is this far behind with the first budget tries no other
# Each class, with the precisions of attend that are in it. Only the last looks twice at close calls.
CLASSES = {"fp32": ["fp32"], "16 bits": ["int16", "bf16"], "int8": ["int8"], LABELS: ["int8"]}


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
        Workload(f"{b} x {n}", cache(partial(random_texts, words, b, n - beside)), (b, n))
        for b, n in options.shapes or shapes(default_shapes)
    ]

    def add(name: str, file: str, limit: int | None) -> None:
        if options.wants_workload(name) and (texts := read_texts(options, file, limit)):
            found.append(Workload(name, lambda number: texts))

    add(f"{options.reviews} IMDB reviews", IMDB, options.reviews)
    add(*sentences)
    return [workload for workload in found if options.wants_workload(workload.name)]


def trial_pace(peer: Peer, batches: list[Batch], threads: int) -> float:
    """Seconds for a real token, on a sample of the batches that fills every stream equally."""
    count = -(-TRIAL_TOKENS // batches[0]["input_ids"].size // threads) * threads
    sample = [batches[int((i + 0.5) * len(batches) / count)] for i in range(count)]
    wait_until_idle()
    start = time.perf_counter()
    peer.classify(sample)
    return (time.perf_counter() - start) / sum(int(batch["attention_mask"].sum()) for batch in sample)


def budgets_for_corpus(checkpoint: Checkpoint, rivals: list[list[Peer]], ids: Ids) -> dict[Peer, int]:
    """Each peer with the batch size that it is fastest at. Those far behind in every class are left out."""
    options = checkpoint.options
    peers = list(dict.fromkeys(peer for group in rivals for peer in group))
    if options.rounds == 0:
        return dict.fromkeys(peers, BUDGETS[0])

    def trial(peer: Peer, budget: int) -> tuple[float, int]:
        return trial_pace(peer, checkpoint.padded_batches(ids, budget), options.threads), budget

    bests = {peer: trial(peer, BUDGETS[0]) for peer in peers}
    for peer in contenders(rivals, lambda peer: bests[peer][0], HOPELESS):
        bests[peer] = min(bests[peer], *(trial(peer, budget) for budget in BUDGETS[1:]))
    kept = contenders(rivals, lambda peer: bests[peer][0])
    if behind := [f"{peer.engine} ({peer.setting})" for peer in peers if peer not in kept]:
        note(f"far behind in a trial: {', '.join(behind)}")
    return {peer: bests[peer][1] for peer in kept}


def budgets_for_shape(options: Options, rivals: list[list[Peer]], shape: tuple[int, int]) -> dict[Peer, int]:
    """One batch, except in throughput mode, where each stream gets a share."""
    texts, tokens = shape
    share = -(-texts // options.threads)
    return {
        peer: tokens * (share if "throughput" in peer.setting else texts)
        for group in rivals
        for peer in group
        if "throughput" not in peer.setting or texts > 1
    }


def peer_entrants(
    checkpoint: Checkpoint, rivals: list[list[Peer]], workload: Workload
) -> dict[Peer, Entrant]:
    @cache
    def ids(number: int) -> Ids:
        return checkpoint.encode(workload.texts(number))

    def entrant(peer: Peer, budget: int) -> Entrant:
        return python_entrant(
            peer.engine,
            peer.setting + f", batches of {budget} tokens" * (not workload.shape),
            peer.classify,
            prepare=lambda number: checkpoint.padded_batches(ids(number), budget),
            finish=lambda outputs: in_text_order(outputs, ids(0), budget),  # all calls have the same lengths
        )

    if not workload.shape:
        budgets = budgets_for_corpus(checkpoint, rivals, ids(0))
    elif np.shape(ids(0)) == workload.shape:
        budgets = budgets_for_shape(checkpoint.options, rivals, workload.shape)
    else:
        raise RuntimeError(f"the texts of {workload.name} have the shape {np.shape(ids(0))}")
    return {peer: entrant(peer, budget) for peer, budget in budgets.items()}


def our_interfaces(
    stack: ExitStack, checkpoint: Checkpoint, precision: str, recheck: bool, settings: dict[str, str]
) -> list[Callable[..., Entrant]]:
    """From C++ and through the command. Each takes a workload's texts."""
    name, options, job = f"attend {precision}", checkpoint.options, checkpoint.job
    worker = model_worker(
        stack, options, job, checkpoint.folder, precision=precision, recheck=recheck, **settings
    )
    from_cpp = partial(worker.entrant, name=name)
    if options.no_command:
        return [from_cpp]
    flags = [f"--{key}={value}" for key, value in settings.items()]
    flags += ["--no-recheck"] if job == "classify" and not recheck else []
    arguments = command(options, job, checkpoint.folder, precision, *flags)
    if job == "rerank":
        return [from_cpp, partial(ranking_entrant, arguments, name=name)]
    conversation = Conversation(stack, *arguments)
    conversation.ask(b"ready\n")
    return [
        from_cpp,
        partial(command_entrant, conversation, name=name, key="embedding" if job == "embed" else "logits"),
    ]


def our_classes(checkpoint: Checkpoint) -> dict[str, list[str]]:
    """The classes that are asked for. Only a classifier has labels."""
    wanted = checkpoint.options.timed_precisions
    chosen = {
        kind: [precision for precision in ours if precision in wanted] for kind, ours in CLASSES.items()
    }
    return {
        kind: ours
        for kind, ours in chosen.items()
        if ours and (kind != LABELS or checkpoint.job == "classify")
    }


def rivals_in(kind: str, checkpoint: Checkpoint, peers_in: Callable[[str], list[Peer]]) -> list[Peer]:
    options = checkpoint.options
    if kind != LABELS:
        return peers_in(options.peers_precision(CLASSES[kind][0]))
    narrow = peers_in("int8") + (peers_in("bf16") if options.host.has_bf16 else [])
    return peers_in("fp32") + [peer for peer in narrow if keeps_labels(peer, checkpoint)]


def compare(
    suite: str,
    checkpoint: Checkpoint,
    chosen: list[Workload],
    tolerances: dict[str, tuple[float, str]],
    **settings: str,
) -> bool:
    """A table for each class. All classes run a workload together, and so share their peers' turns."""
    options, classes = checkpoint.options, our_classes(checkpoint)
    tables = {
        kind: Table(
            f"{suite.title()}, {kind}", options.threads, options.rounds, *tolerances[PRECISIONS[ours[0]]]
        )
        for kind, ours in classes.items()
    }

    @cache
    def peers_of_any_shape(precision: str) -> list[Peer]:
        peers = list(checkpoint.peers(precision))
        for peer in peers:  # so that no trial pays for a first call
            peer.classify(checkpoint.padded_batches([[1] * 11] * 3 * options.threads, 33))
        return peers

    def peers_of_shape(shape: tuple[int, int] | None, precision: str) -> list[Peer]:
        static = shape and checkpoint.wants_openvino(precision)
        return [
            *peers_of_any_shape(precision),
            *(checkpoint.openvino_peers(precision, "latency", shape) if static else []),
        ]

    with ExitStack() as stack:
        interfaces = {
            kind: [
                way
                for one in ours
                for way in our_interfaces(stack, checkpoint, one, kind == LABELS, settings)
            ]
            for kind, ours in classes.items()
        }
        for workload in chosen:
            note(f"{suite.title()}: {workload.name}")
            peers_in = cache(partial(peers_of_shape, workload.shape))
            rivals = {kind: rivals_in(kind, checkpoint, peers_in) for kind in classes}
            theirs = peer_entrants(checkpoint, list(rivals.values()), workload)
            entrants = {
                kind: [way(workload.texts) for way in interfaces[kind]]
                + [theirs[p] for p in rivals[kind] if p in theirs]
                for kind in classes
            }
            compete(list(entrants.values()), options.rounds)
            expected = checkpoint.exact_outputs(workload.texts(0))
            for kind, table in tables.items():
                table.record(workload.name, entrants[kind], "ONNX Runtime in fp32", expected)
    for kind, table in tables.items():
        options.keep(suite, kind, table.results.values())
    printed = [table.print() for table in tables.values()]
    return all(printed)
