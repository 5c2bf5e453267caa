"""Writes tests/fixtures/models: tiny random classifiers, each with what Transformers answers.

    python tests/oracle/make_model_fixtures.py [--published]

A folder's expected.json has `cases`: text, ids, truncated, logits, and the pipeline's label and score.
Those of `distilbert` and `bert` also have `variants`: a patch for config.json and the cases that it gives,
with the layers and classifier rows that the patched config has no use for left out. `--published` also
writes the cases of the published checkpoints, from $ATTEND_MODELS/ORG/NAME, or from the hub if that is unset.
"""

import argparse
import copy
import json
import os
import shutil
import string
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers

Case = dict[str, Any]
AutoClassifier: Any = transformers.AutoModelForSequenceClassification

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "models"
POSITIONS = 40
WORDS = """the a an and but not very so this that it is was of to with film movie plot cast music ending
good bad great awful dull witty slow warm cold love hate like watch again never cafe ##s ##ed ##ing ##ly"""
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    *".,!?'-",
    *string.ascii_lowercase,
    *[f"##{letter}" for letter in string.ascii_lowercase],
    *[word for word in WORDS.split() if word not in {"a", "##s"}],
]
TEXTS = [
    "A great film!",
    "",
    "The plot was dull, and the ending was awful.",
    "good",
    "I liked the CAF\u00c9 music, but not the cast?",
    "Never watching this again \u2603",
    "so witty [SEP] so warm",
    "very slowly, very coldly",
    " ".join(["bad"] * (POSITIONS - 2)),  # just fits
    "it is a slow movie with a warm ending and " * 9,  # too long
]
PUBLISHED = [
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
]
PUBLISHED_TEXTS = [
    "A patient, funny film that trusts its audience.",
    "Two hours of noise, and not one idea.",
    "",
    "Fine.",
    "I expected to hate it, and left the cinema grinning.",
    "The soup arrived cold; the waiter didn't arrive at all.",
    "It isn't bad, exactly, but I wouldn't sit through it twice.",
    "The battery lasts 11 hours and charges in 45 minutes (USB-C).",
    "Cr\u00e8me br\u00fbl\u00e9e to die for \U0001f60b \u2014 \u6700\u9ad8!",
    "WORST. SEQUEL. EVER.<br /><br />Save your money.",
    "how tall do sunflowers grow [SEP] Garden sunflowers grow to between two and four metres.",
    "The first act drags, the second finds its feet, and the third is a small marvel. " * 40,
]


def randomize(module: torch.nn.Module) -> None:
    """Leaves no bias at 0 and no gain at 1, and makes attention far from uniform, so that mistakes show."""
    with torch.no_grad():
        for name, values in module.named_parameters():
            if values.dim() == 2:
                values.normal_(0, 1 if "embeddings" in name else 1.3 / values.shape[1] ** 0.5)
            else:
                is_gain = name.lower().endswith("norm.weight")
                values.normal_(1 if is_gain else 0, 0.2)


def make_case(tokenizer: Any, text: str, ids: list[int], logits: Any, label: str, score: float) -> Case:
    return {
        "text": text,
        "ids": ids,
        "truncated": len(tokenizer(text, verbose=False)["input_ids"]) > len(ids),
        "logits": [float(str(logit)) for logit in logits.numpy()],
        "label": label,
        "score": float(str(np.float32(score))),
    }


def pipeline_cases(model: Any, tokenizer: Any, texts: list[str]) -> list[Case]:
    pipeline = transformers.pipeline(
        "text-classification", model=model.eval(), tokenizer=tokenizer, device="cpu"
    )
    cases = []
    for text in texts:
        ids = tokenizer(text, truncation=True)["input_ids"]
        answer = pipeline([text], truncation=True)[0]
        logits = model(torch.tensor([ids])).logits[0]
        cases.append(make_case(tokenizer, text, ids, logits, answer["label"], answer["score"]))
    return cases


def write_json(path: Path, cases: list[Case], variants: dict[str, Any] | None = None) -> None:
    """One case a line."""
    text = json.dumps({"cases": cases} | ({"variants": variants} if variants else {}))
    path.write_text(text.replace('{"text"', '\n{"text"').replace(" \n", "\n") + "\n")


def fresh_folder(name: str, family: str) -> tuple[Path, Any]:
    """An empty model folder with its tokenizer: vocab.txt alone for DistilBERT, tokenizer.json for BERT."""
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    ids = {word: index for index, word in enumerate(VOCABULARY)}
    if family == "bert":
        tokenizer = transformers.BertTokenizer(vocab=ids, model_max_length=POSITIONS)
        tokenizer.save_pretrained(folder)
    else:
        tokenizer = transformers.DistilBertTokenizer(vocab=ids, model_max_length=POSITIONS)
        (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder, tokenizer


def make_model(family: str, seed: int) -> Any:
    torch.manual_seed(seed)
    shared: dict[str, Any] = {"vocab_size": len(VOCABULARY), "max_position_embeddings": POSITIONS}
    config: Any
    if family == "bert":
        config = transformers.BertConfig(
            hidden_size=24,
            num_attention_heads=3,
            intermediate_size=50,
            num_hidden_layers=2,
            layer_norm_eps=1e-2,  # large enough that ignoring it shows
            id2label={0: "bad", 1: "mixed", 2: "good"},
            **shared,
        )
    else:
        config = transformers.DistilBertConfig(
            dim=24, n_heads=3, hidden_dim=50, n_layers=3, id2label={0: "NEGATIVE", 1: "POSITIVE"}, **shared
        )
    config.label2id = {label: index for index, label in config.id2label.items()}
    model = AutoClassifier.from_config(config).eval()
    randomize(model)
    return model


def center(head: torch.nn.Linear, logits: torch.Tensor) -> None:
    """Spreads the logits of the texts around 0, so that every label is chosen for some text."""
    gain = 1.5 / logits.std(0).mean()
    head.bias.copy_((head.bias - logits.mean(0)) * gain)
    head.weight.mul_(gain)


def variant_patches(family: str) -> dict[str, dict[str, Any]]:
    activation, layers = (
        ("hidden_act", "num_hidden_layers") if family == "bert" else ("activation", "n_layers")
    )
    return {
        "gelu_new": {activation: "gelu_new"},
        "relu": {activation: "relu"},
        "one_layer": {layers: 1},
        "one_label": {"id2label": {"0": "relevant"}, "label2id": {"relevant": 0}},
        "multi_label": {"problem_type": "multi_label_classification"},
        "regression": {"problem_type": "regression", "id2label": {"0": "stars"}, "label2id": {"stars": 0}},
    }


def patched(model: Any, patch: dict[str, Any]) -> Any:
    config = type(model.config).from_dict(model.config.to_dict() | copy.deepcopy(patch))
    result = AutoClassifier.from_config(config)
    source = model.state_dict()
    result.load_state_dict({name: source[name][: len(like)] for name, like in result.state_dict().items()})
    return result


def write_base(family: str, seed: int) -> Any:
    folder, tokenizer = fresh_folder(family, family)
    model = make_model(family, seed)
    center(
        model.classifier, torch.tensor([case["logits"] for case in pipeline_cases(model, tokenizer, TEXTS)])
    )
    model.save_pretrained(folder)
    variants = {
        name: {"config": patch, "cases": pipeline_cases(patched(model, patch), tokenizer, TEXTS)}
        for name, patch in variant_patches(family).items()
    }
    write_json(folder / "expected.json", pipeline_cases(model, tokenizer, TEXTS), variants)
    return model


def write_narrow(name: str, model: Any, dtype: torch.dtype, max_shard_size: str = "1GB") -> None:
    """Stored in 16 bits and computed in fp32."""
    folder, tokenizer = fresh_folder(name, model.config.model_type)
    narrow = copy.deepcopy(model).to(dtype)
    narrow.save_pretrained(folder, max_shard_size=max_shard_size)
    write_json(folder / "expected.json", pipeline_cases(narrow.float(), tokenizer, TEXTS))


def write_linear_head(model: Any) -> None:
    """A bare encoder as `model`, and one logit from its first token by `linear`, as a plain module saves."""
    family = model.config.model_type
    folder, tokenizer = fresh_folder(f"{family}-linear-head", family)
    encoder = copy.deepcopy(model.base_model)
    encoder.config.update(
        {"id2label": {0: "LABEL_0", 1: "LABEL_1"}, "label2id": {"LABEL_0": 0, "LABEL_1": 1}}
    )
    encoder.config.architectures = [type(encoder).__name__]
    linear = torch.nn.Linear(encoder.config.hidden_size, 1)
    all_ids = tokenizer(TEXTS, truncation=True)["input_ids"]
    first_tokens = torch.cat([encoder(torch.tensor([ids])).last_hidden_state[:, 0] for ids in all_ids])
    center(linear, linear(first_tokens))

    module = torch.nn.ModuleDict({"model": encoder, "linear": linear})
    safetensors.torch.save_file(module.state_dict(), folder / "model.safetensors", {"format": "pt"})
    encoder.config.save_pretrained(folder)
    cases = []
    for text, ids, logit in zip(TEXTS, all_ids, linear(first_tokens), strict=True):
        positive = torch.sigmoid(logit).item()
        label, score = ("POSITIVE", positive) if logit > 0 else ("NEGATIVE", 1 - positive)
        cases.append(make_case(tokenizer, text, ids, logit, label, score))
    write_json(folder / "expected.json", cases)


def write_published(model_id: str) -> None:
    source = Path(os.environ.get("ATTEND_MODELS", "")) / model_id
    model = AutoClassifier.from_pretrained(source, dtype=torch.float32)
    cases = pipeline_cases(model, transformers.AutoTokenizer.from_pretrained(source), PUBLISHED_TEXTS)
    (FIXTURES / "published").mkdir(exist_ok=True)
    write_json(FIXTURES / "published" / f"{source.name}.json", cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--published", action="store_true", help="also the cases of the published checkpoints"
    )
    published = parser.parse_args().published
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    distilbert, bert = write_base("distilbert", seed=1), write_base("bert", seed=2)
    write_narrow("distilbert-f16-sharded", distilbert, torch.float16, max_shard_size="16KB")
    write_narrow("bert-bf16", bert, torch.bfloat16)
    write_linear_head(distilbert)
    write_linear_head(bert)
    for model_id in PUBLISHED if published else []:
        write_published(model_id)


if __name__ == "__main__":
    main()
