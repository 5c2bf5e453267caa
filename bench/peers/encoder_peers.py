"""Other engines running a BERT-like model, each in the settings that can be its fastest."""

import hashlib
import importlib.metadata
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import onnxruntime
import openvino
import torch
import transformers
from contest import note
from corpus import read_texts
from numpy.typing import NDArray
from options import Options

Batch = dict[str, NDArray[np.int64]]  # a checkpoint's inputs, each [texts, tokens]
Classify = Callable[[list[Batch]], list[Any]]  # the outputs of each batch
Head = Callable[[torch.Tensor, torch.Tensor], Any]  # from the last states and their mask to the outputs
INPUTS = ["input_ids", "attention_mask"]
CALIBRATION_TEXTS = 128
EXACT_BUDGET = 512
Ids = list[list[int]]
TORCH_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


@dataclass(eq=False)
class Peer:
    engine: str
    setting: str
    classify: Classify
    arithmetic: str  # an engine's settings that share this give the same outputs


def group_by_length(ids: Ids, budget: int) -> list[list[int]]:
    """Indices of texts, longest first, in groups whose padded size is within the budget."""
    groups: list[list[int]] = []
    for index in sorted(range(len(ids)), key=lambda index: -len(ids[index])):
        if not groups or (len(groups[-1]) + 1) * len(ids[groups[-1][0]]) > budget:
            groups.append([])
        groups[-1].append(index)
    return groups


def in_text_order(outputs: list[Any], ids: Ids, budget: int) -> Any:
    return np.concatenate(outputs)[np.argsort(np.concatenate(group_by_length(ids, budget)))]


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


class LogitsOnly(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any = None) -> Any:
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **types).logits


def load_torch(folder: Path, precision: str = "fp32", attention: str = "sdpa") -> Any:
    return transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=TORCH_TYPES[precision], attn_implementation=attention
    )


def torch_classify(module: Callable[..., Any]) -> Classify:
    @torch.inference_mode()
    def classify(batches: list[Batch]) -> list[Any]:
        tensors = ({name: torch.from_numpy(values) for name, values in batch.items()} for batch in batches)
        return [module(**inputs).float().numpy() for inputs in tensors]

    return classify


def zentorch_classify(module: torch.nn.Module) -> Classify:
    """One graph serves every shape. It is compiled at the first call, with the weights frozen."""
    import torch._inductor.config
    import torch.fx.experimental._config
    import zentorch  # noqa: F401  # it registers its back end

    torch._inductor.config.freezing = True
    torch.fx.experimental._config.backed_size_oblivious = True  # or one text would get a graph of its own
    return torch_classify(torch.compile(module, backend="zentorch", dynamic=True))


def onnx_session_options(threads: int) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.log_severity_level = 3
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # spin within a call, not after it
    return settings


def onnx_classify(path: Path, settings: Any) -> Classify:
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return lambda batches: [session.run(None, batch)[0] for batch in batches]


def openvino_settings(
    precision: str, threads: int, mode: str = "latency", rest: str = "bf16"
) -> dict[str, Any]:
    """`rest` is the precision of whatever is not int8."""
    return {
        "INFERENCE_PRECISION_HINT": "f32" if precision == "fp32" else rest,  # left alone, it picks bf16
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": mode.upper(),
    } | ({"NUM_STREAMS": threads} if mode == "throughput" else {})  # else a few cores get only one stream


def openvino_classify(compiled: Any) -> Classify:
    if compiled.get_property("NUM_STREAMS") == 1:
        request = compiled.create_infer_request()
        return lambda batches: [request.infer(batch, share_inputs=True)[0] for batch in batches]

    queue = openvino.AsyncInferQueue(compiled)
    queue.set_callback(lambda request, logits: logits.append(request.get_output_tensor().data.copy()))

    def classify(batches: list[Batch]) -> list[Any]:
        results: list[list[Any]] = [[] for _ in batches]
        for batch, logits in zip(batches, results, strict=True):
            queue.start_async(batch, logits)
        queue.wait_all()
        return [logits for (logits,) in results]

    return classify


def ctranslate2_classify(path: Path, head: Head, precision: str, threads: int) -> Classify:
    kind = {"fp32": "float32", "int8": "int8"}[precision]
    encoder = ctranslate2.Encoder(str(path), compute_type=kind, intra_threads=threads)

    @torch.inference_mode()
    def logits(batch: Batch) -> Any:
        mask = batch["attention_mask"]
        rows = {
            name: [row[kept == 1].tolist() for row, kept in zip(values, mask, strict=True)]
            for name, values in batch.items()
            if name != "attention_mask"
        }
        output = encoder.forward_batch(rows.pop("input_ids"), **rows)
        states = torch.from_numpy(np.asarray(output.last_hidden_state))
        return head(states, torch.from_numpy(mask)).numpy()

    return lambda batches: [logits(batch) for batch in batches]


class Checkpoint:
    """A Hugging Face classifier, and its cached conversions. Subclasses put an encoder to other work."""

    job = "classify"  # of attend's worker, and its subcommand
    inputs = INPUTS

    def __init__(self, options: Options, folder: Path) -> None:
        self.options = options
        self.folder = folder

    @cached_property
    def tokenizer(self) -> Any:
        return transformers.AutoTokenizer.from_pretrained(self.folder)

    def encode(self, texts: list[str], max_length: int | None = None) -> list[list[int]]:
        return list(self.tokenizer(texts, truncation=True, max_length=max_length)["input_ids"])

    def complete(self, batch: Batch) -> Batch:
        """All the inputs, from the ids and the mask."""
        return batch

    def padded_batches(self, ids: Ids, budget: int) -> list[Batch]:
        def pad(rows: Ids) -> Any:
            return np.array([row + [0] * (len(rows[0]) - len(row)) for row in rows], np.int64)

        groups = [[ids[index] for index in group] for group in group_by_length(ids, budget)]
        return [
            self.complete({"input_ids": pad(rows), "attention_mask": pad([[1] * len(r) for r in rows])})
            for rows in groups
        ]

    def cached_array(self, key: object, compute: Callable[[], Any]) -> Any:
        folder = self.converted(f"answers-{digest(key)}", lambda target: np.save(target / "a.npy", compute()))
        return np.load(folder / "a.npy")

    @cached_property
    def exact(self) -> Classify:
        return onnx_classify(self.onnx / "fused.onnx", onnx_session_options(self.options.threads))

    def exact_outputs(self, texts: list[str]) -> Any:
        """Those of ONNX Runtime in fp32, which every engine is held to."""
        ids = self.encode(texts)
        return self.cached_array(
            ids, lambda: in_text_order(self.exact(self.padded_batches(ids, EXACT_BUDGET)), ids, EXACT_BUDGET)
        )

    def module(self, precision: str = "fp32", attention: str = "sdpa") -> Any:
        """From the inputs to the outputs."""
        return LogitsOnly(load_torch(self.folder, precision, attention)).eval()

    def converted(self, name: str, convert: Callable[[Path], object]) -> Path:
        return self.options.converted(
            self.folder, name if self.job == "classify" else f"{name}-{self.job}", convert
        )

    @cached_property
    def onnx(self) -> Path:
        """A folder with plain.onnx, and with fused.onnx from ONNX Runtime's transformer optimizer."""

        def convert(target: Path) -> None:
            from onnxruntime.transformers.optimizer import optimize_model

            module = self.module(attention="eager")  # the form that the optimizer recognizes
            model = module.model
            batch = {
                "input_ids": np.full((2, 7), 5),
                "attention_mask": np.array([[1] * 7, [1] * 4 + [0] * 3]),
            }
            example = tuple(map(torch.from_numpy, self.complete(batch).values()))
            axes = {name: {0: "texts", 1: "tokens"} for name in self.inputs}
            plain = str(target / "plain.onnx")
            torch.onnx.export(
                module, example, plain, input_names=self.inputs, dynamic_axes=axes, dynamo=False
            )
            fused = optimize_model(plain, "bert", model.config.num_attention_heads, model.config.hidden_size)
            if fused.get_fused_operator_statistics()["Attention"] != model.config.num_hidden_layers:
                raise RuntimeError("ONNX Runtime did not fuse the attention, so it would not be at its best")
            fused.save_model_to_file(str(target / "fused.onnx"))

        return self.converted(f"onnxruntime-{onnxruntime.__version__}", convert)

    @cached_property
    def openvino(self) -> Path:
        def convert(target: Path) -> None:
            model = openvino.Core().read_model(self.onnx / "plain.onnx")
            openvino.save_model(model, target / "model.xml", compress_to_fp16=False)

        version = openvino.__version__.partition("-")[0]
        return self.converted(f"openvino-{version}", convert) / "model.xml"

    def wants_openvino(self, precision: str) -> bool:
        if precision == "int8" and self.options.data is None:
            note("skipped: OpenVINO needs --data to calibrate int8")
            return False
        return self.options.wants_peer("OpenVINO")

    def openvino_in(self, precision: str) -> Path:
        """int8 is NNCF's static quantization, calibrated on the starts of training reviews."""
        reduced = self.options.host.int8_saturates

        def convert(target: Path) -> None:
            import nncf

            reviews = read_texts(self.options, "imdb-train.csv.gz", CALIBRATION_TEXTS)
            rows = (np.array(self.encode([review], 16 << i % 4)) for i, review in enumerate(reviews))
            samples = nncf.Dataset(
                [self.complete({"input_ids": ids, "attention_mask": np.ones_like(ids)}) for ids in rows]
            )
            model = openvino.Core().read_model(self.openvino)
            cure = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
            with redirect_stdout(sys.stderr):  # its progress bars
                model = nncf.quantize(
                    model,
                    samples,
                    subset_size=len(reviews),
                    model_type=nncf.ModelType.TRANSFORMER,
                    advanced_parameters=cure if reduced else None,
                )
            openvino.save_model(model, target / "model.xml", compress_to_fp16=False)

        if precision != "int8":
            return self.openvino
        name = f"{self.openvino.parent.name}-nncf-{importlib.metadata.version('nncf')}-int{8 - reduced}"
        return self.options.converted(self.folder, name, convert) / "model.xml"

    def onnx_in(self, precision: str) -> Path:
        """int8 is dynamic quantization. Here and in OpenVINO, weights of 7 bits keep sums from saturating."""
        reduced = self.options.host.int8_saturates

        def convert(target: Path) -> None:
            from onnxruntime.quantization import quantize_dynamic

            untyped_is_float = {"DefaultTensorType": 1}  # the fused operators have no shape inference
            for file in self.onnx.glob("*.onnx"):
                quantize_dynamic(
                    file,
                    target / file.name,
                    per_channel=True,
                    reduce_range=reduced,
                    extra_options=untyped_is_float,
                )

        if precision != "int8":
            return self.onnx
        return self.options.converted(self.folder, f"{self.onnx.name}-int{8 - reduced}", convert)

    @cached_property
    def ctranslate2(self) -> Path:
        """The encoder alone: CTranslate2 has no classification heads."""

        def convert(target: Path) -> None:
            ctranslate2.converters.TransformersConverter(str(self.folder)).convert(str(target), force=True)

        return self.options.converted(self.folder, f"ctranslate2-{ctranslate2.__version__}", convert)

    def head(self) -> Head:
        model = load_torch(self.folder)
        if model.config.model_type == "distilbert":
            return lambda states, mask: model.classifier(model.pre_classifier(states[:, 0]).relu())
        if model.config.model_type == "roberta":
            return lambda states, mask: model.classifier(states)
        return lambda states, mask: model.classifier(model.base_model.pooler(states))

    def openvino_peers(
        self, precision: str, mode: str, shape: tuple[int, int] | None = None
    ) -> Iterator[Peer]:
        rests = {"fp32": ["f32"], "bf16": ["bf16"], "int8": ["f32", "bf16"][: 1 + self.options.host.has_bf16]}
        for rest in rests[precision]:
            core = openvino.Core()
            model = core.read_model(self.openvino_in(precision))
            if shape:
                model.reshape({name: list(shape) for name in self.inputs})
            settings = openvino_settings(precision, self.options.threads, mode, rest)
            arithmetic = precision + " with bf16" * (precision == "int8" and rest == "bf16")
            classify = openvino_classify(core.compile_model(model, "CPU", settings))
            yield Peer("OpenVINO", f"{arithmetic}, {'static shape' if shape else mode}", classify, arithmetic)

    def peers(self, precision: str) -> Iterator[Peer]:
        """ONNX Runtime and CTranslate2 have no bf16 on CPUs, and PyTorch and zentorch alone have no int8."""
        wants, threads = self.options.wants_peer, self.options.threads
        if self.wants_openvino(precision):
            for mode in ["latency", "throughput"] if threads > 1 else ["latency"]:
                yield from self.openvino_peers(precision, mode)
        if wants("ONNX Runtime") and precision != "bf16":
            for form in ("plain", "fused"):
                classify = onnx_classify(
                    self.onnx_in(precision) / f"{form}.onnx", onnx_session_options(threads)
                )
                yield Peer("ONNX Runtime", f"{precision}, {form}", classify, f"{precision}, {form}")
        if wants("PyTorch") and precision != "int8":
            yield Peer("PyTorch", precision, torch_classify(self.module(precision)), precision)
        if wants("CTranslate2") and precision != "bf16":
            classify = ctranslate2_classify(self.ctranslate2, self.head(), precision, threads)
            yield Peer("CTranslate2", precision, classify, precision)
        if wants("zentorch") and precision != "int8" and "Zen" in self.options.host.processor:
            yield Peer("zentorch", precision, zentorch_classify(self.module(precision)), precision)
