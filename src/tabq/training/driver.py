"""The one loop that advances, checks, saves and stops every kind of run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from tabq.compiling import work_clock
from tabq.errors import TabqError, whole_number
from tabq.interruption import Interrupted, ending_gently, uninterrupted
from tabq.learning.tabular.loop import FOREVER
from tabq.progress import NowAndThen, Pace, Progress, time_left
from tabq.results.outputs import Outputs
from tabq.training.history import Trained

RunType = TypeVar("RunType", bound=Trained, covariant=True)
NOT_REPEATABLE = (
    "The environment did not repeat itself from the same seed and actions, so this run may differ "
    "from an unbroken one, and cannot be repeated exactly."
)
CHECKPOINT_SECONDS = 5.0
CHECKPOINT_RATE = 2_000_000  # bytes a second at most, to spare the disk


class Budget(NamedTuple):
    """Totals at which to stop."""

    steps: int
    episodes: int
    is_default: bool  # then `steps` is only a cap, and the run stops as soon as it is good


class Job(Generic[RunType]):
    """A run under way: when to grade it, and when to stop. What it has learned is in `run`."""

    quick_updates = 0  # so many are sure to be quick, where the loop is compiled
    is_steady = True  # all its steps take about as long, so the time left can be forecast

    def __init__(self, run: RunType) -> None:
        self.run = run
        self.say: Callable[[str], None] = lambda _: None  # shows how a long check is going

    def default_cap(self) -> int:
        """The steps to take when no budget is given."""
        raise NotImplementedError

    def prepare(self) -> int:
        """Compile, while Ctrl-C still acts at once. Returns how many steps are sure to be quick."""
        self.run.training.compile()
        return 1 + self.quick_updates // self.run.training.step_cost if self.quick_updates else 1

    def advance(self, budget: Budget) -> None:
        """Learn to the end of `budget`, or to the next check if that comes first."""
        raise NotImplementedError

    def check(self, budget: Budget) -> str | None:
        """Grade the policy if a check is due. Returns a reason to stop, if there is one."""
        raise NotImplementedError

    def finish(self, verdict: str) -> str:
        """Grade the result. Returns why the run stopped."""
        return verdict

    def standing(self) -> str:
        """A few words on how it is going."""
        return ""

    def budget(self, steps: Any, episodes: Any) -> Budget:
        """A budget counts further steps and episodes."""
        run, is_default = self.run, steps is None and episodes is None
        steps = self.default_cap() if is_default else steps
        return Budget(
            FOREVER if steps is None else run.steps + whole_number("steps", steps, 1),
            FOREVER if episodes is None else run.episodes + whole_number("episodes", episodes, 1),
            is_default,
        )


def drive(
    job: Job[Trained], budget: Budget, between_calls: Callable[[], None], pace: Pace | None = None
) -> None:
    """A like run's `pace` spares this one the short calls in which it would find its own."""
    run = job.run
    run.stopped = "interrupted"
    pace = pace or Pace(0)
    pace.steps = max(pace.steps, job.prepare())
    while not (verdict := _spent(budget, run)):
        steps_before, began = run.steps, work_clock()
        with uninterrupted():  # no step may be left half done
            job.advance(budget._replace(steps=min(steps_before + pace.steps, budget.steps)))
            run.seconds += (seconds := work_clock() - began)
        pace.adjust(run.steps - steps_before, seconds)
        if (verdict := job.check(budget)) and budget.is_default:
            break
        between_calls()
    run.stopped = job.finish(verdict)
    if run.training.replay_failed and NOT_REPEATABLE not in run.notes:
        run.notes.append(NOT_REPEATABLE)


def drive_and_save(
    job: Job[Trained], budget: Budget, outputs: Outputs, progress: Progress | None
) -> None:
    """`drive`, with progress and checkpoints. Whatever stops the run, it is not lost."""
    run = job.run
    unit = "steps" if budget.steps < budget.episodes else "episodes"
    first, checkpoints = getattr(run, unit), NowAndThen(CHECKPOINT_SECONDS)

    planned, began = getattr(budget, unit) - first, work_clock()

    def say(*words: str) -> None:
        if progress:
            line = ", ".join(filter(None, [f"{run.steps:,} steps", *words]))
            progress(getattr(run, unit) - first, planned, line)

    def checkpoint() -> None:
        outputs.keep(run)
        size = Path(run.saved_in).expanduser().stat().st_size if run.saved_in else 0
        checkpoints.seconds = max(CHECKPOINT_SECONDS, size / CHECKPOINT_RATE)

    def between_calls() -> None:
        left = time_left(began, (getattr(run, unit) - first) / planned) if job.is_steady else ""
        say(job.standing(), f"{left} at most" if left and budget.is_default else left)
        checkpoints.maybe(checkpoint)

    with ending_gently(), outputs:
        job.say = say
        with _kept_if_stopped(run, outputs):
            drive(job, budget, between_calls)
        run.saved_in = None  # a checkpoint is not the finished run
        try:
            with uninterrupted():
                outputs.write(run)
        except TabqError as error:
            error.run = run  # type: ignore[attr-defined]
            raise


def say_where(error: Exception, run: Trained) -> None:
    """Add to `error` where its run was saved. The user's own exception keeps its message."""
    what = "The last good weights are" if run.stopped == "diverged" else "The work so far is"
    if isinstance(error, TabqError):
        error.args = (f"{str(error).rstrip('.')}. {what} in {run.saved_in}.",)
    else:
        error.add_note(f"{what} in {run.saved_in}. To go on, add: --resume {run.saved_in}")


def _spent(budget: Budget, run: Trained) -> str | None:
    if run.episodes >= budget.episodes:
        return "episodes"
    if run.steps >= budget.steps:
        return "cap" if budget.is_default else "steps"
    return None


@contextmanager
def _kept_if_stopped(run: Trained, outputs: Outputs) -> Iterator[None]:
    """The run is saved, and handed over as the exception's `run`."""
    try:
        yield
    except KeyboardInterrupt:
        run.stopped = "interrupted"
        with suppress(KeyboardInterrupt), uninterrupted():
            outputs.keep(run)
        raise Interrupted(run) from None
    except Exception as error:
        if run.steps:
            outputs.keep(run)
            vars(error).setdefault("run", run)
            if run.saved_in:
                say_where(error, run)
        raise
