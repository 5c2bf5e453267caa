"""Writes tests/fixtures/training: what PyTorch computes for the optimizer, the losses and whole runs.

    python tests/oracle/training_fixtures.py [--published]

`--published` also trains the published checkpoint, from $ATTEND_MODELS/ORG/NAME or else from the hub.
"""

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from make_model_fixtures import FIXTURES as MODELS
from make_model_fixtures import POSITIONS, PUBLISHED, TEXTS, AutoClassifier
from torch.nn import functional

FIXTURES = MODELS.parent / "training"
STEPS = 10
BATCH = 4
REVIEWS = [
    ("A patient, funny film.", 1),
    ("Noise, and not one idea.", 0),
    ("It isn't bad, exactly.", 0),
    ("I expected to hate it.", 1),
    ("The soup arrived cold.", 0),
    ("Slow, but it stays with you.", 1),
    ("Lovely to look at, and hollow.", 0),
    ("I cried twice.", 1),
    ("They clearly tried.", 0),
    ("Too short!", 1),
]


class OlderAdamW:
    """The update of the AdamW that Transformers used to have, from its formula."""

    def __init__(self, parameters: Iterable[torch.Tensor], rate: float, decay: float = 0) -> None:
        self.states = [(p, torch.zeros_like(p), torch.zeros_like(p)) for p in parameters]
        self.param_groups = [{"lr": rate}]
        self.decay = decay
        self.steps = 0

    def step(self) -> None:
        self.steps += 1
        rate = self.param_groups[0]["lr"]
        size = rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for values, mean, square in self.states:
            if values.grad is not None:
                mean.lerp_(values.grad, 0.1)
                square.lerp_(values.grad**2, 0.001)
                values.data.sub_(size * mean / (square.sqrt() + 1e-6)).mul_(1 - rate * self.decay)


def write_operations() -> None:
    torch.manual_seed(0)
    tensors = {"start": torch.randn(37), "gradients": torch.randn(6, 37) * torch.logspace(-7, 0, 37)}
    tensors["gradients"][3] *= 0.01  # one step that is not clipped
    for name in ["torch", "clipped", "transformers"]:
        values = tensors["start"].clone().requires_grad_()
        optimizer: Any = torch.optim.AdamW([values], lr=0.05, weight_decay=0.3)
        if name == "transformers":
            optimizer = OlderAdamW([values], 0.05, 0.3)
        for gradient in tensors["gradients"]:
            values.grad = gradient.clone()
            if name == "clipped":
                torch.nn.utils.clip_grad_norm_([values], 0.5)
            optimizer.step()
        tensors[name] = values.detach()

    logits = torch.randn(5, 3) * torch.tensor([[1], [1], [5], [100], [1000]])
    targets = torch.rand(5, 3)
    tensors |= {"logits": logits.clone(), "targets": targets}
    logits.requires_grad_()
    for name, loss in {
        "cross_entropy": functional.cross_entropy(logits, torch.tensor([0, 2, 1, 1, 0])),
        "binary": functional.binary_cross_entropy_with_logits(logits, targets),
    }.items():
        tensors |= {name: loss.detach(), f"{name}_gradient": torch.autograd.grad(loss, logits)[0]}
    safetensors.torch.save_file(tensors, FIXTURES / "operations.safetensors")


class Classifier(torch.nn.Module):
    """A fixture with either head, and its loss. Dropout is off."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.limit = min(self.tokenizer.model_max_length, POSITIONS)
        self.has_linear_head = folder.name.endswith("linear-head")
        self.model: Any
        if self.has_linear_head:
            config = transformers.AutoConfig.from_pretrained(folder)
            self.model = transformers.AutoModel.from_config(config)
            self.linear = torch.nn.Linear(config.hidden_size, 1)
            self.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"))
        else:
            self.model = AutoClassifier.from_pretrained(folder, dtype=torch.float32)
        self.eval()

    def forward(self, texts: list[str], labels: list[int]) -> Any:
        inputs = self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.limit, return_tensors="pt"
        )
        output = self.model(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])
        if not self.has_linear_head:
            return functional.cross_entropy(output.logits, torch.tensor(labels))
        logits = self.linear(output.last_hidden_state[:, 0])[:, 0]
        return functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels).float())


def labels_for(model: Classifier, count: int = len(TEXTS)) -> list[int]:
    return [i % model.model.config.num_labels for i in range(count)]


def write_gradients(family: str) -> None:
    model = Classifier(MODELS / family)
    texts = [case["text"] for case in json.loads((MODELS / family / "expected.json").read_text())["cases"]]
    loss = model(texts, labels_for(model, len(texts)))
    loss.backward()
    tensors = {name: values.grad for name, values in model.model.named_parameters()} | {"loss": loss.detach()}
    safetensors.torch.save_file(tensors, FIXTURES / f"{family}-gradients.safetensors")


def train(model: Classifier, texts: list[str], labels: list[int], rate: float) -> dict[str, Any]:
    """The default recipe, unshuffled. A linear head gets the older AdamW, unclipped at a constant rate."""
    plain = model.has_linear_head
    optimizer: Any = OlderAdamW(model.parameters(), rate) if plain else torch.optim.AdamW(model.parameters())
    starts = range(0, len(texts), BATCH)
    losses = []
    for step in range(STEPS):
        batch = slice(starts[step % len(starts)], starts[step % len(starts)] + BATCH)
        model.zero_grad()
        loss = model(texts[batch], labels[batch])
        loss.backward()
        if not plain:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.param_groups[0]["lr"] = rate * (STEPS - step) / STEPS  # the warm-up is one step
        optimizer.step()
        losses.append(loss.item())
    return {"texts": texts, "labels": labels, "batch_size": BATCH, "learning_rate": rate, "losses": losses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--published", action="store_true", help="also the run on the published checkpoint")
    published = parser.parse_args().published
    torch.set_num_threads(1)
    FIXTURES.mkdir(exist_ok=True)
    write_operations()
    runs = {}
    for family in ["distilbert", "bert"]:
        write_gradients(family)
        for name in [family, f"{family}-linear-head"]:
            model = Classifier(MODELS / name)
            runs[name] = train(model, TEXTS, labels_for(model), 1e-3)
    write_gradients("roberta")
    model = Classifier(MODELS / "roberta")
    runs["roberta"] = train(model, TEXTS, labels_for(model), 1e-3)
    if published:
        model = Classifier(Path(os.environ.get("ATTEND_MODELS", "")) / PUBLISHED[0])
        runs["published"] = train(model, [text for text, _ in REVIEWS], [label for _, label in REVIEWS], 2e-5)
    for name, run in runs.items():
        (FIXTURES / f"{name}.json").write_text(json.dumps(run) + "\n")


if __name__ == "__main__":
    main()
