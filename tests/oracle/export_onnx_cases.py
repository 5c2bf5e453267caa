"""Exports the Attention and RotaryEmbedding node cases of the installed onnx package.

Each becomes OUT_DIR/CASE.safetensors. Tensors carry the names that the operator's schema gives them, and the
metadata holds the attributes and `op_type`. tests/ops/onnx_test.cpp runs them from $ATTEND_ONNX_CASES.
"""

import argparse
from pathlib import Path

import onnx
from safetensors.numpy import save_file

NODE_CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def export(case: Path, out_dir: Path) -> None:
    (node,) = onnx.load(case / "model.onnx").graph.node
    (data,) = case.glob("test_data_set_*")
    schema = onnx.defs.get_schema(node.op_type)
    tensors = {}
    for kind, given, formals in ("input", node.input, schema.inputs), ("output", node.output, schema.outputs):
        present = [formal.name for name, formal in zip(given, formals, strict=False) if name]
        for index, name in enumerate(present):
            tensors[name] = onnx.numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{index}.pb"))
    metadata = {item.name: str(onnx.helper.get_attribute_value(item)) for item in node.attribute}
    name = case.name.removeprefix("test_")
    save_file(tensors, out_dir / f"{name}.safetensors", metadata | {"op_type": node.op_type})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    out_dir = parser.parse_args().out_dir
    # An expanded twin has the same data, with the operator spelled out as smaller ones.
    cases = [
        case
        for pattern in ("test_attention*", "test_rotary_embedding*")
        for case in sorted(NODE_CASES.glob(pattern))
        if "_expanded" not in case.name
    ]
    if not cases:
        parser.error(f"onnx {onnx.__version__} stores no such cases; install onnx==1.22.*")
    out_dir.mkdir(parents=True, exist_ok=True)
    for case in cases:
        export(case, out_dir)
    print(f"wrote {len(cases)} cases of onnx {onnx.__version__} to {out_dir}")


if __name__ == "__main__":
    main()
