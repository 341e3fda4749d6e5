"""Tries a few versions of each function, and keeps the one with the best estimate."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import islice
from math import inf, prod
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.scf import ForOp
from xdsl.ir import Operation, Region

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import arch_of, functions
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.proof.verdicts import Outcome, verdicts
from ptoas.lowering.rewriting import structured_clone
from ptoas.lowering.schedule.buffers import Buffering, place_buffers, separate_values
from ptoas.lowering.schedule.estimate import USUAL_TRIPS, Estimator
from ptoas.lowering.schedule.helpers import is_scalar_helper
from ptoas.lowering.schedule.reorder import reorder
from ptoas.lowering.sync.insert import RUNS_AHEAD, InsertSync
from ptoas.lowering.sync.placement import LONG_REACH

_TRIP_GUESSES = (1, USUAL_TRIPS, USUAL_TRIPS**2)
_WORTHWHILE = 0.997
"""What a version's cycles must be, as a share of the best so far, to replace it."""
_TOLERATED, _PRIMING = 1.01, 24
"""At no guess may a version's cycles exceed that share of the plain one's, and those few more for priming flags."""
_DEEPEST_LOOP = 8
"""The work of an estimate at least triples with each level."""


class _Step(Enum):
    SEPARATE = auto()
    """Gives each value bytes of its own, so that only true dependences are left. PLACE must follow."""
    SPLIT = auto()
    """The same, and ops that work in place get outputs of their own."""
    REORDER = auto()
    PLACE = auto()
    PLACE_DEEP = auto()
    """With as many slots as RUN_AHEAD can serve."""
    RUN_AHEAD = auto()
    """Lets sync spend more event ids on hazards between iterations."""


_Recipe = tuple[_Step, ...]
_RECIPES = (
    (_Step.REORDER,),
    (_Step.PLACE,),
    (_Step.PLACE, _Step.REORDER),
    (_Step.SEPARATE, _Step.REORDER, _Step.PLACE),
    (_Step.SPLIT, _Step.REORDER, _Step.PLACE),
)


class _Version(NamedTuple):
    function: FuncOp
    remarks: tuple[Diagnostic, ...] = ()
    moved_ops: int = 0
    wants_slots: bool = False


def tune(ctx: Context, module: ModuleOp, event_ids: int) -> None:
    calls = CallGraph(module)
    helpers = frozenset(each.sym_name.data for each in calls.called if is_scalar_helper(each))
    for function in functions(module):
        if is_synchronised_by_hand(function):
            report(ctx, about(function, "remark", "is synchronised by hand, so -O2 leaves it as it is"))
        elif _loop_depth(function) > _DEEPEST_LOOP:
            message = f"has loops nested more than {_DEEPEST_LOOP} deep, so -O2 leaves it as it is"
            report(ctx, about(function, "remark", message))
        elif not function.is_declaration:
            for remark in _Search(module, function, calls, helpers, event_ids).run():
                report(ctx, remark)


def _loop_depth(op: Operation) -> int:
    inner = (each for region in op.regions for block in region.blocks for each in block.ops if each.regions)
    return is_loop(op) + max(map(_loop_depth, inner), default=0)


class _Search:
    def __init__(
        self, module: ModuleOp, function: FuncOp, calls: CallGraph, helpers: frozenset[str], event_ids: int
    ) -> None:
        self._module, self._plain, self._calls, self._event_ids = module, function, calls, event_ids
        self._arch, self._buffering = arch_of(module), Buffering(scalar_helpers=helpers)
        self._versions: dict[_Recipe, _Version | None] = {(): _Version(function)}
        self._estimates: dict[FuncOp, list[float]] = {}
        self._synchronised: dict[FuncOp, ModuleOp] = {}
        self._refused: set[FuncOp] = set()
        self._aliases: dict[FuncOp, list[Diagnostic]] = {}

    def run(self) -> list[Diagnostic]:
        """Gives the function its best body, and says what was done."""
        while not self._is_safe((best := self._fastest()).function):
            self._refused.add(best.function)
        if best.function is self._plain:
            # Where placing changed nothing either, its remarks are true of the plain version, and say why.
            placed = self._version((_Step.PLACE,))
            reasons = placed.remarks if placed and placed.function is self._plain else ()
            summary = "-O2 found nothing faster, and leaves it as it is"
            return [about(self._plain, "remark", summary), *reasons, *self._aliases.get(self._plain, ())]
        usual = _TRIP_GUESSES.index(USUAL_TRIPS)
        before, after = (round(self._estimates[each][usual]) for each in (self._plain, best.function))
        summary = f"-O2 takes it from {before} to {after} estimated cycles"
        if best.moved_ops:
            summary += f", with {best.moved_ops} moves of an op past others"
        self._plain.body.erase_block(self._plain.body.block, safe_erase=False)
        best.function.body.move_blocks(self._plain.body)
        self._plain.attributes = best.function.attributes
        return [about(self._plain, "remark", summary), *best.remarks, *self._aliases[best.function]]

    def _fastest(self) -> _Version:
        recipe = self._best((), _RECIPES)
        best = self._version(self._best(recipe, self._refinements(recipe)))
        assert best
        return best

    def _is_safe(self, function: FuncOp) -> bool:
        """Whether its sync is proved. Alone, a function with calls may be in doubt as given, and then may stay so."""
        if function is self._plain or (outcome := self._outcome(function)) is Outcome.PROVED:
            return True
        return outcome is Outcome.UNDECIDED and self._outcome(self._plain) is Outcome.UNDECIDED

    def _outcome(self, function: FuncOp) -> Outcome:
        found = {verdict.outcome for verdict in verdicts(self._synchronised[function], enters_scopes=False)}
        return next((each for each in (Outcome.FAULT, Outcome.UNDECIDED) if each in found), Outcome.PROVED)

    def _best(self, best: _Recipe, others: Iterable[_Recipe]) -> _Recipe:
        def share(recipe: _Recipe) -> float:
            version = self._version(recipe)
            return self._share(version.function) if version and version.function not in self._refused else inf

        for recipe in others:
            if share(recipe) < share(best) * _WORTHWHILE:
                best = recipe
        return best

    def _refinements(self, recipe: _Recipe) -> Iterator[_Recipe]:
        """These seldom change which recipe is best, so only the best one gets them."""
        version = self._version(recipe)
        assert version
        if any(isinstance(op, ForOp) for op in self._plain.walk()):
            yield (*recipe, _Step.RUN_AHEAD)
        if version.wants_slots:
            yield (*(_Step.PLACE_DEEP if step is _Step.PLACE else step for step in recipe), _Step.RUN_AHEAD)

    def _version(self, recipe: _Recipe) -> _Version | None:
        """None if the recipe cannot be followed. A step that changes nothing gives the same function again."""
        if recipe not in self._versions:
            before = self._version(recipe[:-1])
            self._versions[recipe] = before and self._after(before, recipe)
        return self._versions[recipe]

    def _after(self, before: _Version, recipe: _Recipe) -> _Version | None:
        step, is_called = recipe[-1], self._plain in self._calls.called
        if is_called and step is not _Step.REORDER:
            return None
        # A version whose values were just separated serves only this next step.
        is_spare = len(recipe) > 1 and recipe[-2] in (_Step.SEPARATE, _Step.SPLIT)
        function = before.function if is_spare else self._copy(before.function)
        if step is _Step.REORDER:
            moved = reorder(function, is_called=is_called)
            return before._replace(function=function, moved_ops=before.moved_ops + moved) if moved else before
        if step is _Step.PLACE:
            return self._placed(before, function, self._buffering)
        if step is _Step.PLACE_DEEP:
            return self._placed(before, function, self._buffering._replace(most_slots=LONG_REACH.farthest))
        if step is _Step.RUN_AHEAD:
            function.attributes[RUNS_AHEAD] = UnitAttr()
            remark = about(function, "remark", "its loops get more event ids, so that pipes run further ahead")
            return before._replace(function=function, remarks=(remark, *before.remarks))
        separate_values(function, self._arch, self._buffering._replace(splits_in_place=step is _Step.SPLIT))
        return before._replace(function=function)

    def _placed(self, before: _Version, copy: FuncOp, settings: Buffering) -> _Version | None:
        placed = place_buffers(copy, self._arch, settings)
        function = copy if placed.is_changed else before.function
        return _Version(function, tuple(placed.remarks), before.moved_ops, placed.wants_slots) if placed.fits else None

    def _copy(self, function: FuncOp) -> FuncOp:
        """In a module of its own, which gives it its arch."""
        copy = structured_clone(function, {})
        ModuleOp([copy], self._module.attributes)
        return copy

    def _share(self, function: FuncOp) -> float:
        """Its cycles over those of the plain version."""
        if function is self._plain:
            return 1
        pairs = list(zip(self._cycles(function), self._cycles(self._plain), strict=True))
        if any(new > old * _TOLERATED + _PRIMING for new, old in pairs):
            return inf
        return float(prod(new / old for new, old in pairs) ** (1 / len(pairs)))

    def _cycles(self, function: FuncOp) -> list[float]:
        """For each guess at the trip counts, with sync inserted in a copy."""
        if function not in self._estimates:
            copy = structured_clone(function, {})
            others = (
                each.clone()
                if each.sym_name.data in self._buffering.scalar_helpers
                else FuncOp(each.sym_name.data, each.function_type, Region())
                for each in dict.fromkeys(self._calls.callees[self._plain])
            )
            self._synchronised[function] = ModuleOp([copy, *others], self._module.attributes)
            InsertSync(self._event_ids).apply(Context(), self._synchronised[function])
            self._aliases[function] = list(islice(_serialised_stores(copy), 1))
            estimator = Estimator(copy)
            self._estimates[function] = [max(estimator.cycles(trips), 1) for trips in _TRIP_GUESSES]
        return self._estimates[function]


def _serialised_stores(synchronised: FuncOp) -> Iterator[Diagnostic]:
    """MTE3 only reads tiles, so its barriers are for what it writes."""
    for op in synchronised.walk():
        if isinstance(op, BarrierOp) and op.phases(arch_of(op))[0].pipe is Pipe.MTE3 and is_loop(op.parent_op()):
            yield about(op, "remark", "stores in this loop wait for each other, as they may write the same bytes")
