"""The package's ctypes declarations agree with the C headers, as the compiler reads them."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
from samples import ROOT

from clnet import _abi

HEADERS = re.sub(r"//.*", "", "".join(map(Path.read_text, ROOT.glob("include/clnet/*.h"))))
STRUCTS = {
    "clnet" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name): kind
    for name, kind in vars(_abi).items()
    if isinstance(kind, type) and issubclass(kind, ctypes.Structure) and hasattr(kind, "_fields_")
}
ENUMS = {
    "STATUSES": "status",
    "DEVICE_TYPES": "device_type",
    "TYPES": "type",
    "REDUCTIONS": "reduction",
    "DISTRIBUTIONS": "distribution",
    "SCHEDULES": "schedule",
    "PLAN_FORMATS": "plan_format",
    "LIMITS": "limit",
}
NUMBERS = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "double": ctypes.c_double,
    "clnet_value": ctypes.c_int32,
    "void": None,
}


def body(keyword, name):
    return re.search(rf"typedef {keyword} {name} {{(.*?)}} {name};", HEADERS, re.S)[1]


def assert_compiles(conditions):
    source = "#include <clnet/clnet.h>\n"
    source += "".join(f'_Static_assert({one}, "{one}");\n' for one in conditions)
    command = ["cc", "-fsyntax-only", "-I", ROOT / "include", "-x", "c", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def agrees(declaration, kind):
    """Whether a ctypes type is that of a C declaration, such as "const char *name"."""
    words = re.findall(r"\w+|[*\[]", re.sub(r"\bconst\b", "", declaration))
    base, stars = words[0], words.count("*")
    if kind is ctypes.c_void_p:
        return stars > 0 or "[" in words or base.endswith("_callback")
    if kind is ctypes.c_char_p:
        return (base, stars) == ("char", 1)
    if kind and issubclass(kind, ctypes._Pointer):
        return stars > 0 and agrees(base + "*" * (stars - 1), kind._type_)
    if kind and issubclass(kind, ctypes.Array):
        return "[" in words and agrees(base, kind._type_)
    if kind and issubclass(kind, ctypes._CFuncPtr):
        return signature_agrees(rf"typedef ([\w ]+)\(\*{base}\)", kind._restype_, *kind._argtypes_)
    named = NUMBERS | STRUCTS | dict.fromkeys(re.findall(r"enum (\w+)", HEADERS), ctypes.c_int)
    return stars == 0 and "[" not in words and named[base] is kind


def signature_agrees(start, *kinds):
    result, arguments = re.search(start + r"\((.*?)\);", HEADERS, re.S).groups()
    declarations = [result, *([] if arguments == "void" else arguments.split(","))]
    return len(declarations) == len(kinds) and all(map(agrees, declarations, kinds))


def function_agrees(name, *kinds):
    return signature_agrees(rf"CLNET_API ([\w *]+?)\bclnet_{name}", *kinds)


@pytest.mark.parametrize("name", STRUCTS)
def test_struct(name):
    struct = STRUCTS[name]
    declarations = body("struct", name).split(";")[:-1]
    names = [re.search(r"(\w+)(\[\w+\])?$", one)[1] for one in declarations]
    assert [field for field, _ in struct._fields_] == names
    assert issubclass(struct, _abi.Sized) == (names[0] == "size")
    conditions = [f"sizeof({name}) == {ctypes.sizeof(struct)}"]
    for declaration, (field, kind) in zip(declarations, struct._fields_, strict=True):
        assert agrees(declaration, kind), declaration
        place = getattr(struct, field)
        conditions.append(f"offsetof({name}, {field}) == {place.offset}")
        conditions.append(f"sizeof((({name} *)0)->{field}) == {place.size}")
    assert_compiles(conditions)


def test_enums_and_constants():
    constants = {name: value for name, value in vars(_abi).items() if name.isupper()}
    assert {name for name in constants if isinstance(constants[name], tuple)} == set(ENUMS)
    conditions = [f"CLNET_{name} == {n}" for name, n in constants.items() if isinstance(n, int)]
    for name, enum in ENUMS.items():
        members = re.findall(r"CLNET_\w+", body("enum", f"clnet_{enum}"))
        for value, (word, member) in enumerate(zip(constants[name], members, strict=True)):
            assert member.endswith("_" + word.upper().replace("-", "_"))
            conditions.append(f"{member} == {value}")
        conditions.append(f"sizeof(clnet_{enum}) == {ctypes.sizeof(_abi.enum)}")
    assert_compiles(conditions)


def test_functions():
    functions = _abi.QUICK_FUNCTIONS | _abi.FUNCTIONS
    assert [name for name, kinds in functions.items() if not function_agrees(name, *kinds)] == []


def test_a_disagreement_is_noticed():
    assert function_agrees("iota", _abi.value, _abi.handle, ctypes.c_int64)
    assert not function_agrees("iota", _abi.value, _abi.handle, ctypes.c_int)
    assert not function_agrees("iota", _abi.value, _abi.handle)
    assert not agrees("clnet_report *report", ctypes.POINTER(_abi.Port))
    assert not agrees("clnet_epoch_callback on_epoch", _abi.ProgressCallback)
    with pytest.raises(AssertionError, match="CLNET_MAX_RANK == 0"):
        assert_compiles(["CLNET_MAX_RANK == 0"])
