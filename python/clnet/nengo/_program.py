"""A model as a graph: the step, its probes, and the routines that fetch the inputs of guests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nengo.builder import Signal

from .._arrays import Array
from .._graph import Graph, Value
from ._basic import rename
from ._host import Host, spans
from ._lowering import Lowering
from ._outline import Guest, Outline
from ._probes import Recording
from ._step import StepBuilder

TABLE = "table"
INBOX = "inbox"


def recording_name(index: int) -> str:
    return f"samples {index}"


@dataclass
class Fetch:
    """The inputs of consecutive guests, none of which depends on another of them."""

    guests: slice
    columns: slice  # of the inbox
    routine: int = 0  # which computes them, and changes no state
    sample_columns: slice | None = None  # where the main routine's first probe has them


def _plan_fetches(guests: Sequence[Guest], host: Host, lockstep: bool) -> list[Fetch]:
    starts: list[int] = []
    for index, guest in enumerate(guests):
        if guest.inputs and (not starts or (lockstep and guest.after >= starts[-1])):
            starts.append(index)
    columns = list(host.inbox_columns.values())
    return [
        Fetch(slice(start, end), slice(columns[start].start, columns[end - 1].stop))
        for start, end in zip(starts, [*starts[1:], len(guests)], strict=False)
    ]


class Program:
    """`fetches` come before the main routine, and `closing` comes with it.

    The first of `fetches` has `sample_columns` if the step before can work it out.
    """

    def __init__(
        self,
        outline: Outline,
        host: Host,
        recordings: Sequence[Recording],
        *,
        dtype: np.dtype[Any],
        lockstep: bool,
        changed: Mapping[Signal, Array],
        steps_done: int,
    ) -> None:
        self.graph = Graph(host.replicas)
        self.dtype = dtype
        # A session counts from 0, wherever the simulation stands.
        self.periods = [math.gcd(each.device_period, steps_done) for each in recordings]
        step = StepBuilder(outline, self.graph, dtype, changed)
        unsummed, inputs = self._lower(outline, host, step)
        self.fetches = _plan_fetches(outline.guests, host, lockstep)
        self.closing = None
        if self.fetches and not (
            lockstep and any(guest.outputs for guest in outline.guests[self.fetches[-1].guests])
        ):
            self.closing = self.fetches.pop()
        self.graph.label("probes")
        self._record(step, recordings, unsummed, inputs)
        fetched = [step.blocks.assemble(inputs[fetch.columns]) for fetch in self.fetches]
        clocks = [s for s in (outline.model.step, outline.model.time) if s in outline.writers]
        self.graph.label("signals")
        self.shown = step.commit(step.addresses.stacked(clocks).astype(np.int64))
        self.fixed = step.blocks.fixed.data
        self.codings = step.codings
        self.homes = {block: home for block, home in step.homes.items() if home.states}
        for fetch, value in zip(self.fetches, fetched, strict=True):
            fetch.routine = self.graph.begin_routine(f"fetch {fetch.guests.start}")
            self.graph.probe(INBOX, value)

    def _table_row(self, host: Host, step: StepBuilder) -> Array:
        graph = self.graph
        if host.width == 0:
            return np.zeros(0, np.int64)
        graph.label("inputs")
        table = graph.input(TABLE, (host.rows, host.width), self.dtype)
        if host.rows > 1:
            row = graph.map("done % rows", done=step.steps_done, rows=host.rows)
            table = graph.gather(table, graph.cast(row, np.int32))
        return step.blocks.add(graph.reshape(table, [host.width]))

    def _lower(self, outline: Outline, host: Host, step: StepBuilder) -> tuple[Array, Array]:
        """Returns the positions of the inbox, before and after its sums are added up."""
        row, versions = self._table_row(host, step), step.versions
        for operator, feed in outline.feeds.items():
            step.feeds[operator] = row[host.feed_columns[operator]].reshape(feed.shape)
        guests = {guest.operator: guest for guest in outline.guests}
        inputs = np.zeros(host.inbox.shape[1], np.int64)
        for stack in outline.stacks:
            first = stack.operators[0]
            self.graph.label(type(first).__name__)
            if not isinstance(stack.choice, Lowering):
                guest = guests[first]
                inputs[host.inbox_columns[guest]] = _joined(step, guest.inputs)
                given = row[host.columns[guest]]
                parts = spans(signal.size for signal in guest.outputs)
                for signal, part in zip(guest.outputs, parts, strict=True):
                    addresses = step.addresses.of(signal).ravel()
                    if signal in first.incs:
                        versions.increment(addresses, given[part])
                    else:
                        versions.latest[addresses] = given[part]
            elif stack.choice.lower is rename:
                step.move(stack.operators)
            else:
                stack.choice.lower(step, stack.operators)
        # Each guest's sums stay apart from those of a later fetch, which may not be known yet.
        summed = inputs.copy()
        for fetch in _plan_fetches(outline.guests, host, lockstep=True):
            summed[fetch.columns] = _added_up(step, inputs[fetch.columns])
        return inputs, summed

    def _record(
        self, step: StepBuilder, recordings: Sequence[Recording], unsummed: Array, inputs: Array
    ) -> None:
        graph, assemble = self.graph, step.blocks.assemble
        for index, recording in enumerate(recordings):
            positions = _added_up(step, _joined(step, list(recording.signals.values())))
            parts = [assemble(positions)]
            # What guests take rides with the first probe, so that one transfer brings it all.
            riders: list[tuple[Fetch, Value | None]] = []
            if index == 0 and self.closing:
                riders.append((self.closing, assemble(inputs[self.closing.columns])))
            if index == 0 and self.fetches:
                first = self.fetches[0]
                riders.append((first, step.in_next_step(unsummed[first.columns])))
            for fetch, value in riders:
                if value is not None:
                    start = sum(part.shape[0] for part in parts)
                    fetch.sample_columns = slice(start, start + value.shape[0])
                    parts.append(value)
            joined = graph.concat(parts)
            if joined.shape[0]:
                graph.probe(recording_name(index), joined, self.periods[index])


def _joined(step: StepBuilder, signals: Sequence[Signal]) -> Array:
    parts = [step.versions.peek(signal).ravel() for signal in signals]
    return np.concatenate([np.zeros(0, np.int64), *parts])


def _added_up(step: StepBuilder, positions: Array) -> Array:
    return step.versions.add_up(positions) if (positions < 0).any() else positions
