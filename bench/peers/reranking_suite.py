"""One query against many documents, by a BERT cross-encoder. A shape counts the tokens of both."""

import numpy as np
from corpus import STSB
from encoder_contest import TOLERANCES, compare, workloads
from encoder_peers import INPUTS, Batch, Checkpoint
from options import Options, model_folder

QUERY = "which film has the best music"


class CrossEncoder(Checkpoint):
    job = "rerank"
    inputs = [*INPUTS, "token_type_ids"]

    def encode(self, texts: list[str], max_length: int | None = None) -> list[list[int]]:
        return list(
            self.tokenizer([QUERY] * len(texts), texts, truncation=True, max_length=max_length)["input_ids"]
        )

    def complete(self, batch: Batch) -> Batch:
        separators = batch["input_ids"] == self.tokenizer.sep_token_id
        after_first = separators.cumsum(1) > separators
        return batch | {"token_type_ids": after_first.astype(np.int64)}


def run(options: Options) -> bool:
    checkpoint = CrossEncoder(options, model_folder(options.reranker))
    chosen = workloads(checkpoint, "1x32,8x128", ("128 STS sentences", STSB, 128))
    return compare("reranking", checkpoint, chosen, TOLERANCES, query=QUERY)
