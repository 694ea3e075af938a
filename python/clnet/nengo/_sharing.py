"""Whether Python nodes could tell that they are called ahead of the device, or behind it.

A source and a sink could, if both can reach something that changes. This looks at what functions
close over, the globals that they name and all that those hold. In doubt, it says that they share.
"""

import dis
import enum
import gc
import sys
import types
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from nengo.params import FrozenObject

from ._outline import Guest

MOST_OBJECTS = 200_000  # that are searched from one node

_UNCHANGING = (
    *(type(None), int, float, complex, str, bytes, range, slice, enum.Enum, types.CodeType),
    *(np.number, np.bool_, np.dtype, np.ufunc, types.EllipsisType),
)
_HOLDERS = (tuple, frozenset, types.MethodType, types.BuiltinFunctionType, staticmethod, property)
_LIBRARIES = {*sys.stdlib_module_names, "builtins", "clnet", "nengo", "numpy", "scipy"}


def _is_library(module: object) -> bool:
    parts = str(module).split(".")
    return parts[0] in _LIBRARIES and "tests" not in parts


@lru_cache(maxsize=1024)
def _names(code: types.CodeType) -> dict[str, set[str]]:
    """The names that the code and its inner functions read as globals, assign, and use at all."""
    names = {"read": set(), "assigned": set(), "any": set(code.co_names)}
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names["read"].add(instruction.argval)
        elif instruction.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            names["assigned"].add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            for use, found in _names(inner).items():
                names[use] |= found
    return names


@dataclass
class Reach:
    """What some code can get at, with a description of each."""

    changing: dict[Hashable, str] = field(default_factory=dict)
    variables: dict[Hashable, str] = field(default_factory=dict)  # read, and not assigned here
    simulator: bool = False
    complete: bool = True

    def common(self, other: "Reach") -> str | None:
        for one, two in ((self, other), (other, self)):
            if one.changing and not two.complete:
                return "one of more objects than can be searched"
            for key, description in one.changing.items():
                if key in two.changing or key in two.variables:
                    return description
        return None


def _from_function(function: types.FunctionType, reach: Reach) -> Iterator[object]:
    names = _names(function.__code__)
    values: list[object] = [*(function.__defaults__ or ())]
    values += (function.__kwdefaults__ or {}).values()
    variables: dict[Hashable, str] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        variables[id(cell)] = name
        values += gc.get_referents(cell)
    if not _is_library(function.__module__):
        scope = function.__globals__
        variables |= {(id(scope), name): name for name in names["read"] | names["assigned"]}
        values += [scope[name] for name in names["read"] if name in scope]
        if vars(function):
            values.append(vars(function))
        if names["any"] & {"print", "stdout", "stderr"}:
            reach.changing["output"] = "the standard output"
    for key, name in variables.items():
        kind = reach.changing if name in names["assigned"] else reach.variables
        kind[key] = f"the variable '{name}'"
    for value in values:
        if isinstance(value, types.ModuleType):
            if value.__name__.endswith("random") or (value is np and "random" in names["any"]):
                reach.changing["random"] = "a global random generator"
            if not _is_library(value.__name__):
                yield from (vars(value)[name] for name in names["any"] if name in vars(value))
        yield value


def _from_object(thing: object, reach: Reach) -> Iterator[object]:
    if isinstance(thing, types.FunctionType):
        yield from _from_function(thing, reach)
    elif isinstance(thing, types.ModuleType):
        if not _is_library(thing.__name__):
            reach.changing[id(thing)] = f"the module {thing.__name__}"
    elif isinstance(thing, type):
        if not _is_library(thing.__module__):
            reach.changing[id(thing)] = f"the class {thing.__name__}"
            yield from (*thing.__bases__, *vars(thing).values())
    elif isinstance(thing, np.ndarray):
        reach.changing[id(thing)] = "an array"
        yield thing.base
        yield from thing.flat if thing.dtype == object else ()
    elif isinstance(thing, _HOLDERS):
        yield from gc.get_referents(thing)
    else:
        frozen = isinstance(thing, FrozenObject)
        if frozen:  # its parameters are held by their descriptors
            yield from (getattr(thing, name, None) for name in vars(thing).get("_paramdict", ()))
        if not (frozen and _is_library(type(thing).__module__)):
            reach.changing[id(thing)] = f"an object of type {type(thing).__name__}"
            yield from gc.get_referents(thing)


def find_reach(code: object, simulator: tuple[type, ...]) -> Reach:
    reach, seen, pending = Reach(), {}, [code]
    while pending:
        thing = pending.pop()
        if isinstance(thing, _UNCHANGING) or id(thing) in seen:
            continue
        seen[id(thing)] = thing  # held, so that no other object takes its id
        if len(seen) > MOST_OBJECTS:
            reach.complete = False
            break
        if isinstance(thing, simulator):
            reach.simulator = True
        else:
            pending += _from_object(thing, reach)
    return reach


def lockstep_reasons(guests: Sequence[Guest], simulator: tuple[type, ...]) -> list[str]:
    """Everything that makes the host and the device take each step together.

    `simulator` has the types through which a node could see how far the simulation has come.
    """
    reasons = [
        f"{guest.name} takes input from the model and gives output back"
        for guest in guests
        if guest.inputs and guest.outputs
    ]
    reaches = {
        guest: find_reach(guest.choice.code, simulator)
        for guest in guests
        if not (guest.inputs and guest.outputs)
    }
    reasons += [f"{g.name} can reach a simulator" for g in reaches if reaches[g].simulator]
    sources = [guest for guest in reaches if guest.is_source]
    for sink in (guest for guest in reaches if not guest.is_source):
        for source in sources:
            if shared := reaches[source].common(reaches[sink]):
                reasons.append(f"{source.name} and {sink.name} may share {shared}")
    return reasons
