"""The order of a model's operators, and the stacks that they form."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nengo.builder import Operator, Signal
from nengo.builder.operator import Copy
from nengo.exceptions import BuildError

from ._basic import lower_time, rename
from ._lowering import Choice, Lowering

# An operator with a changing signal this large gains nothing from a stack, and may be copied in.
LARGEST_STACKED = 4096

# So many readers of each signal form a stack apiece, which then reads the signals where they lie.
MOST_REREADS = 4

Followers = dict[Operator, dict[Operator, None]]


def writes(operator: Operator) -> list[Signal]:
    return [*operator.sets, *operator.incs, *operator.updates]


def _bounds(signal: Signal) -> tuple[int, int]:
    reaches = [(n - 1) * step for n, step in zip(signal.shape, signal.elemstrides, strict=True)]
    first = signal.elemoffset
    return first + sum(r for r in reaches if r < 0), first + sum(r for r in reaches if r > 0) + 1


def _pieces(signals: Iterable[Signal]) -> dict[Signal, list[Hashable]]:
    """Splits each base where its views begin and end. Signals overlap if they share a piece."""
    by_base = defaultdict(list)
    for signal in signals:
        by_base[signal.base].append(signal)
    pieces: dict[Signal, list[Hashable]] = {}
    for base, views in by_base.items():
        if len(views) == 1:
            pieces[views[0]] = [base]
            continue
        bounds = {view: _bounds(view) if view.size else (0, 0) for view in views}
        cuts = sorted({cut for pair in bounds.values() for cut in pair})
        for view, (low, high) in bounds.items():
            inside = cuts[bisect_left(cuts, low) : bisect_left(cuts, high)]
            pieces[view] = [(base, cut) for cut in inside]
    return pieces


def find_followers(operators: Sequence[Operator]) -> Followers:
    """What must run after each operator: on any element, sets, increments, reads, then updates."""
    pieces = _pieces(dict.fromkeys(s for operator in operators for s in operator.all_signals))
    followers: Followers = {operator: {} for operator in operators}
    earlier: dict[Hashable, list[Operator]] = defaultdict(list)
    for access in ("sets", "incs", "reads", "updates"):
        users = defaultdict(list)
        for operator in operators:
            for signal in getattr(operator, access):
                users[signal].append(operator)
        for signal, later in users.items():
            for before in {op for piece in pieces[signal] for op in earlier[piece]}:
                followers[before].update(dict.fromkeys(later))
        for signal, later in users.items():
            for piece in pieces[signal]:
                earlier[piece] += later
    return followers


def sort_operators(followers: Followers) -> list[Operator]:
    """First ready, first run. That is Nengo's order, which nodes and random draws can tell."""
    waiting = Counter(later for after in followers.values() for later in after)
    ready = deque(operator for operator in followers if not waiting[operator])
    order = []
    while ready:
        order.append(ready.popleft())
        for later in followers[order[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                ready.append(later)
    if len(order) < len(followers):
        stuck = next(operator for operator in followers if waiting[operator])
        raise BuildError(
            f"The operator graph has cycles, so {stuck} can never run. Every loop of connections "
            "needs a synapse: synapse=0 delays by one step and filters nothing."
        )
    return order


@dataclass
class Stack:
    choice: Choice
    operators: list[Operator]


def _kind(operator: Operator, choice: Choice, changing: Mapping[Signal, int]) -> object:
    if not isinstance(choice, Lowering):
        return operator
    if isinstance(operator, Copy) and not (operator.src_slice is operator.dst_slice is None):
        return operator
    signals = operator.all_signals
    if any(s.sparse or (s.base in changing and s.size >= LARGEST_STACKED) for s in signals):
        return operator
    counts = len(operator.sets), len(operator.incs), len(operator.updates)
    layouts = tuple((signal.shape, signal.base in changing) for signal in signals)
    extras = choice.feed and choice.feed.shape, choice.outer is None
    return type(operator), choice.lower, choice.key, counts, layouts, extras


def _arrange(operators: list[Operator], changing: Mapping[Signal, int]) -> list[list[Operator]]:
    """Sorts by where the largest input lies, so that one stack's result is the next one's input."""
    inputs = [i for i, signal in enumerate(operators[0].reads) if signal.base in changing]
    if len(operators) == 1 or not inputs:
        return [operators]
    largest = max(reversed(inputs), key=lambda i: operators[0].reads[i].size)

    def place(operator: Operator) -> int:
        signal = operator.reads[largest]
        return int(changing[signal.base] + signal.elemoffset)

    operators = sorted(operators, key=place)
    seen: Counter[int] = Counter()
    rounds = defaultdict(list)
    for operator in operators:
        rounds[seen[place(operator)]].append(operator)
        seen[place(operator)] += 1
    return list(rounds.values()) if len(rounds) <= MOST_REREADS else [operators]


def form_stacks(
    followers: Followers,
    order: Sequence[Operator],
    choices: Mapping[Operator, Choice],
    changing: Mapping[Signal, int],
) -> list[Stack]:
    """Joins operators of one kind that have as many computations before them."""
    # Moves cost nothing, so they only count among themselves, between two computations.
    depths = dict.fromkeys(order, (0, 0))
    for operator in order:
        choice = choices[operator]
        computed, moved = depths[operator]
        if isinstance(choice, Lowering) and choice.lower not in (rename, lower_time):
            depths[operator], after = (computed, len(order)), (computed + 1, 0)
        else:
            after = (computed, moved + 1)
        for later in followers[operator]:
            depths[later] = max(depths[later], after)
    groups = defaultdict(list)
    for operator in sorted(followers, key=depths.__getitem__):
        groups[depths[operator], _kind(operator, choices[operator], changing)].append(operator)
    return [
        Stack(choices[operators[0]], operators)
        for group in groups.values()
        for operators in _arrange(group, changing)
    ]
