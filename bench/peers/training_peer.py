"""PyTorch's training step, in a process of its own so that its peak memory can be read.

Arguments: MODEL PRECISION [DROPOUT]. It answers each line of input, a batch, with a line about its step.
"""

import json
import resource
import sys
import time

import torch
import transformers

MICRO_BATCH = 2  # of reviews sorted by length, so that little is padding


def main(folder: str, precision: str, dropout: str | None = None) -> None:
    config = transformers.AutoConfig.from_pretrained(folder)
    if dropout is not None:
        config.update({key: float(dropout) for key in config.to_dict() if "dropout" in key})
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, config=config).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)

    for line in sys.stdin:
        batch = json.loads(line)
        texts = [row["text"] for row in batch]
        ids = tokenizer(texts, truncation=True, max_length=config.max_position_embeddings)["input_ids"]
        order = sorted(range(len(batch)), key=lambda i: len(ids[i]))
        parts = [order[first : first + MICRO_BATCH] for first in range(0, len(order), MICRO_BATCH)]
        inputs = [
            tokenizer.pad(
                [{"input_ids": ids[i], "labels": batch[i]["label"]} for i in part], return_tensors="pt"
            )
            for part in parts
        ]

        start, total = time.perf_counter(), 0.0
        for part, tensors in zip(parts, inputs, strict=True):
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
                loss = model(**tensors).loss * len(part) / len(batch)
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        seconds = time.perf_counter() - start

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        step = {"loss": total, "tokens": sum(map(len, ids)), "seconds": seconds, "peak_kib": peak}
        print(json.dumps(step), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
