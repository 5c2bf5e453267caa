"""A batch of IMDB reviews to ids, uncut. The peer's results stay in its own objects while it is timed."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import transformers
from contest import Table, python_entrant
from corpus import IMDB, read_texts
from options import Options, model_folder
from ours import model_worker


def run(options: Options) -> bool:
    texts = read_texts(options, IMDB, None if options.rounds > 0 else options.reviews)
    if not texts:
        return True
    folder = model_folder(options.model)
    peer = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    peer.no_truncation()
    peer.no_padding()
    megabytes = sum(len(text.encode()) for text in texts) / 1e6

    table = Table(f"Tokenizer, {options.model}", options.threads, options.rounds, tolerance=0)
    with ExitStack() as stack:
        entrants = [model_worker(stack, options, "tokenize", folder).entrant(lambda number: texts)]
        if options.wants_peer("tokenizers"):
            entrants.append(
                python_entrant(
                    "tokenizers",
                    "encode_batch_fast",
                    lambda _: peer.encode_batch_fast(texts),
                    finish=lambda encodings: np.concatenate([encoding.ids for encoding in encodings]),
                )
            )
        row = table.add(f"{len(texts):,} IMDB reviews", entrants)
        row |= {f"{entrant.engine}, MB/s": f"{megabytes / entrant.median:.1f}" for entrant in entrants}
    rate = f"{megabytes / entrants[0].median:.0f} MB/s"
    options.keep(
        "tokenizer", "tokenizing", [replace(result, attend=rate) for result in table.results.values()]
    )
    return table.print()
