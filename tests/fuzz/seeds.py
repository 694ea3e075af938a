"""seeds.py FOLDER READER...: writes seeds to FOLDER/READER/, and words to FOLDER/READER.dict.

They come from the examples, the tests, the readers' sources, NumPy and ONNX's test data.
"""

import contextlib
import gzip
import hashlib
import io
import json
import random
import re
import struct
import sys
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
ONNX_CASES = Path("/usr/share/libonnx-testdata/data")
NEXT = b"<next>"  # FUZZ_SEPARATOR
LONGEST_SEED = 12_000
C_STRING = r'"((?:[^"\\\n]|\\.)*)"'
LEGEND = {"features": ["a", "b"], "target": "y", "target_place": 3, "classes": ["no", "yes"]}


def strings_in(*patterns):
    """The texts in C files, with neighbours joined."""
    for path in sorted(path for pattern in patterns for path in ROOT.glob(pattern)):
        code = re.sub(r"#include.*|^ *//.*|'\"'", "", path.read_text(), flags=re.MULTILINE)
        for run in re.finditer(rf"(?:{C_STRING}\s*)+", code):
            yield "".join(re.findall(C_STRING, run[0])).replace("\\n", "\n").replace('\\"', '"')


def words_in(*patterns):
    return [
        text.encode() for text in strings_in(*patterns) if re.fullmatch(r"[^\s%\\]{1,24}", text)
    ]


def documents():
    for path in sorted([*ROOT.glob("examples/*.json"), *ROOT.glob("tests/data/*.json")]):
        yield json.loads(path.read_text())
    for keys in strings_in("tests/host/*.c", "tests/device/*.c", "tests/support/*.c"):
        if re.match(r"'\w+':", keys):
            with contextlib.suppress(ValueError):
                yield json.loads('{"version": 1, ' + keys.replace("'", '"') + "}")
    yield {"version": 1, "input": 2, "layers": [{"type": "dense", "outputs": 2}], **LEGEND}
    for name in ("vector", "matrix", "cube", "number", "empty"):
        array = {"file": "arrays.npz", "array": name}
        yield {
            "version": 1,
            "rule_types": [{"name": "r", "modifies": "encoders", "step": "w *= 0.5"}],
            "inputs": [{"name": "u", "data": array, "period": 0.002}],
            "populations": [{"name": "a", "neurons": 3, "dimensions": 2, "encoders": array}],
            "connections": [{"from": "a", "to": "a.neurons", "transform": array}],
        }


def json_seeds():
    for document in documents():
        yield json.dumps(document).encode()
        # Only small populations have their decoders solved.
        with contextlib.suppress(KeyError, TypeError):
            for population in document["populations"]:
                population.setdefault("eval_point_count", 8)
                if not isinstance(population["neurons"], int) or population["neurons"] > 12:
                    population["neurons"] = 12
            yield json.dumps(document).encode()
    for encoding in ("utf-16", "utf-8-sig"):
        yield json.dumps(next(documents())).encode(encoding)


def equation_seeds():
    for text in strings_in("tests/host/test_equations.c", "src/front/network_builtins.c"):
        yield text.encode()
    for name in words_in("src/front/equations_functions.c"):
        for arguments in (b"(v)", b"(w, 1)", b"(k, u)", b"(d, x, b)"):
            yield name + arguments
    yield b"if x[0] > t { v += 1; y = w[1:] } else if b { k %= 2; y = 0 } else { w = normal() }"
    yield b"[v[n], u[k[0]], 1][:2] if not b[0] else (t < 1 <= 2 ? -d ^ 2 : inf)"


def with_constants(case):
    """The model with all but its first input as initializers, as exporters write them."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    for index, port in enumerate([port for port in graph.input if port.name not in stored]):
        path = case / f"test_data_set_0/input_{index}.pb"
        if index > 0 and port.type.HasField("tensor_type") and path.exists():
            graph.initializer.add().CopyFrom(onnx.load_tensor(str(path)))
            graph.initializer[-1].name = port.name
            graph.input.remove(port)
    for port in graph.output:
        port.type.tensor_type.ClearField("shape")
    if graph.input and graph.input[0].type.tensor_type.shape.dim:
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    graph.name = model.producer_name = ""
    return model


def chained(first, second):
    second = onnx.compose.add_prefix(second, "b")
    joined = onnx.ModelProto()
    joined.CopyFrom(first)
    link = [first.graph.output[0].name], [second.graph.input[0].name]
    joined.graph.node.extend([onnx.helper.make_node("Identity", *link), *second.graph.node])
    joined.graph.initializer.extend(second.graph.initializer)
    joined.graph.output[0].CopyFrom(second.graph.output[0])
    return joined


def stored_otherwise():
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    values = helper.make_tensor("w", real, [2], [1, 2])
    indices = helper.make_tensor("i", onnx.TensorProto.INT64, [2, 2], [0, 1, 1, 0])
    external = onnx.TensorProto(name="e", data_type=real, dims=[2], data_location=1)
    for key, value in {"location": "input.onnx", "offset": "4", "length": "8"}.items():
        external.external_data.add(key=key, value=value)
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", "w", "e"], ["y"])],
        "",
        [helper.make_tensor_value_info("x", real, ["batch", 2])],
        [helper.make_tensor_value_info("y", real, None)],
        [external],
        sparse_initializer=[helper.make_sparse_tensor(values, indices, [2, 2])],
    )
    graph.doc_string = "ExportedProgram.graph_signature PARAMETER target='e' PARAMETER target='z'"
    model = helper.make_model(graph)
    yield model
    model = helper.make_model(graph)
    helper.set_model_props(model, {"clnet": '{"scale": 2, "pad": 1}', "clnet.standardised": ""})
    model.metadata_props.add(key="clnet.legend", value=json.dumps(LEGEND))
    yield model


def alone(operator, opset, **attributes):
    """For the operators and opsets that the test data lacks."""
    helper = onnx.helper
    x, y = (helper.make_tensor_value_info(name, 1, ["batch", 2, 2]) for name in "xy")
    graph = helper.make_graph(
        [helper.make_node(operator, ["x"], ["y"], **attributes)], "", [x], [y]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def onnx_seeds():
    operators = {word.decode() for word in words_in("src/io/onnx_operators.c")}
    models = [
        *stored_otherwise(),
        alone("Cast", 1, to="FLOAT"),
        alone("Gelu", 20, approximate="tanh"),
    ]
    models += [
        alone(name, opset) for name in sorted(operators) if name[0].isupper() for opset in (1, 24)
    ]
    for path in sorted(ONNX_CASES.glob("*/*/model.onnx")):
        if path.stat().st_size < LONGEST_SEED:
            yield path.read_bytes()
            if all(node.op_type in operators for node in onnx.load(path).graph.node):
                models.append(with_constants(path.parent))
    models = [model for model in models if model.ByteSize() < LONGEST_SEED]
    links = [model for model in models if model.graph.input and model.ByteSize() < 2000]
    draw = random.Random(0)
    models += [chained(*draw.sample(links, 2)) for _ in range(500)]
    yield from (model.SerializeToString() for model in models)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def npz_seeds():
    labels = np.arange(2)
    for dtype in (*np.typecodes["All"].replace("O", ""), ">i2", ">u4", ">f8", ">c16", "i4,f4"):
        x = np.ones((2, 3), dtype)
        yield saved(np.save, x)
        yield NEXT.join(saved(np.save, array) for array in (x, labels, x.T, np.arange(3)))
    x = np.eye(2, dtype="u1")
    for save in (np.savez, np.savez_compressed):
        yield saved(save, x)
        yield saved(save, x_train=x, y_train=labels, x_test=x, y_test=labels)
    yield saved(np.lib.format.write_array, x, version=(2, 0))


def idx_seeds():
    def idx(code, array):
        head = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
        return head + array.tobytes()

    labels = idx(8, np.arange(2, dtype="u1"))
    for code, dtype in {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}.items():
        images = idx(code, np.arange(12).reshape(2, 2, 3).astype(dtype))
        yield NEXT.join([images, labels] * 2)
        yield NEXT.join([gzip.compress(images, mtime=0), labels])


def cifar_seeds():
    yield NEXT.join(bytes([name, 2, 1, 7]) for name in (0, 1, 3))
    yield NEXT.join(bytes([name, 1, 2, 7, 99]) for name in (4, 5))


def csv_seeds():
    tables = [
        "a,b,class\n1,2.5,cat\n-3e2,.5,dog\n0,1,cat\n",
        'sep=;\n"a b";"c""ß";class\r\n1,5;TRUE;0\r\n2;0;1\r\n2,25;1;1\r\n',
        'A title\n\n,name,a,b,class\n,r1,1,2,"x\ny"\n,r2,3,4,é\n\n,r3,5,6,é\n',
        "1\t2\t0.5\n3\t4\t1.5\n",
        "a,b,class\n1,2,5\n3,4,-1\n5,6,5\n",
        "  1  2  x\n  3  4  y\n",
        ",a,b,class\n" + "".join(f"{i},{i},1.{i:03},{i % 3}\n" for i in range(40)),
        *(text for text in strings_in("tests/host/test_table*.c") if "\n" in text),
    ]
    for table in tables:
        yield table.encode()
        yield NEXT.join([table.encode(), b"", table.encode()])
    for table in tables[:7]:
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
            yield table.encode(encoding)
        for target in (b"A", b"1", b"name:b", b"column:2"):
            yield NEXT.join([table.encode(), target, b"b,a,class\n1,2,dog\n3,4,\n"])


def checkpoint_seeds():
    return (path.read_bytes() for path in sorted(ROOT.glob("tests/data/*.ckpt")))


# For each reader, its seeds and the sources whose texts are its dictionary.
READERS = {
    "json": (json_seeds, "src/io/json_*.c", "src/front/*.c"),
    "equations": (equation_seeds, "src/front/equations*.c"),
    "onnx": (onnx_seeds, "src/io/onnx*.[ch]"),
    "npz": (npz_seeds, "src/io/np[yz]_*.c"),
    "idx": (idx_seeds,),
    "cifar": (cifar_seeds,),
    "csv": (csv_seeds, "src/io/table*.c"),
    "checkpoint": (checkpoint_seeds, "src/graph/shape.c", "src/io/checkpoint_resume.c"),
}


def write(folder, reader):
    seeds, *sources = READERS[reader]
    (folder / reader).mkdir(parents=True, exist_ok=True)
    for seed in seeds():
        if len(seed) <= LONGEST_SEED:
            (folder / reader / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words = sorted({NEXT, *words_in(*sources)})
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
    (folder / f"{reader}.dict").write_text("".join(lines))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        write(Path(sys.argv[1]), name)
