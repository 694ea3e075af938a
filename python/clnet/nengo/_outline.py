"""What follows from a model's operators alone: their order, their stacks and who runs them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from nengo.builder import Model, Operator, Signal

from ._lowering import Feed, Lowering, OnHost, choose
from ._order import find_followers, form_stacks, sort_operators, writes
from ._versions import Addresses


@dataclass(eq=False)
class Guest:
    """An operator that runs on the host, and the signals that it trades with the device."""

    operator: Operator
    choice: OnHost
    name: str
    inputs: list[Signal] = field(default_factory=list)
    outputs: list[Signal] = field(default_factory=list)
    shares_output: bool = False  # another guest reads it without the device
    after: int = -1  # the last guest that its inputs depend on, within a step

    @property
    def is_source(self) -> bool:
        return not self.inputs


class Outline:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.dt = float(model.dt)
        self.followers = find_followers(model.operators)
        self.order = sort_operators(self.followers)
        self.choices = {operator: choose(operator) for operator in model.operators}
        self.writers: dict[Signal, set[Operator]] = defaultdict(set)  # by base
        for operator in model.operators:
            for signal in writes(operator):
                self.writers[signal.base].add(operator)
        self._uses = Counter(s.base for operator in model.operators for s in operator.all_signals)
        self._uses.update(model.sig[probe]["in"].base for probe in model.probes)
        self.addresses = Addresses(s for operator in model.operators for s in writes(operator))
        self.stacks = form_stacks(self.followers, self.order, self.choices, self.addresses.first)
        self.guests = self._find_guests()
        self.feeds: dict[Operator, Feed] = {}
        for operator in (operator for stack in self.stacks for operator in stack.operators):
            choice = self.choices[operator]
            if isinstance(choice, Lowering) and choice.feed:
                self.feeds[operator] = choice.feed

    def is_private(self, signal: Signal) -> bool:
        """Whether it has one use, among all operators and probes."""
        return not signal.is_view and self._uses[signal] == 1

    def _find_guests(self) -> list[Guest]:
        guests: list[Guest] = []
        owners = self._owners()
        latest = dict.fromkeys(self.order, -1)
        from_source: dict[Signal, Guest] = {}
        for operator in self.order:
            choice = self.choices[operator]
            if isinstance(choice, OnHost):
                owner = next((owners[s] for s in operator.all_signals if s in owners), None)
                name = choice.name if owner is None else f"{owner} ({choice.name})"
                guest = Guest(operator, choice, name, after=latest[operator])
                self._find_inputs(guest, from_source)
                latest[operator] = len(guests)
                guests.append(guest)
            for later in self.followers[operator]:
                latest[later] = max(latest[later], latest[operator])
        self._find_outputs(guests)
        return guests

    def _owners(self) -> dict[Signal, object]:
        nodes = self.model.toplevel.all_nodes if self.model.toplevel else []
        return {
            signal: node
            for node in nodes
            if node.output is not None
            for signal in self.model.sig.get(node, {}).values()
        }

    def _find_inputs(self, guest: Guest, from_source: dict[Signal, Guest]) -> None:
        operator = guest.operator
        for signal in operator.reads:
            if signal.base in from_source:
                from_source[signal.base].shares_output = True
            elif signal.base in self.writers and signal not in (self.model.time, self.model.step):
                guest.inputs.append(signal)
        guest.inputs += [s for s in operator.updates if len(self.writers[s.base]) > 1]
        if guest.is_source:
            alone = [s.base for s in operator.sets if len(self.writers[s.base]) == 1]
            from_source.update(dict.fromkeys(alone, guest))

    def _find_outputs(self, guests: list[Guest]) -> None:
        hosted = {guest.operator for guest in guests}
        seen = {s.base for op in self.order if op not in hosted for s in op.all_signals}
        seen |= {signal.base for guest in guests for signal in guest.inputs}
        seen |= {self.model.sig[probe]["in"].base for probe in self.model.probes}
        for guest in guests:
            # An increment that nothing reads still adds up from step to step.
            operator = guest.operator
            guest.outputs = [s for s in writes(operator) if s.base in seen or s in operator.incs]
