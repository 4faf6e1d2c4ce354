"""The report of a training run."""

from tabq.learning.algorithms import ALGORITHMS
from tabq.runs.diagnosis import reached_own_aim
from tabq.runs.run import Run
from tabq.views.policies import add_grade, add_policy, distance_from_optimal, size_of
from tabq.views.report import Report, counted, describe, duration, settings_line

_STOPPED = {
    "near-optimal": "It stopped there, after {work}.",
    "cap": "It stopped at the default cap, after {work}.",
    "steps": "It ran for {work}.",
    "episodes": "It ran for {work}.",
    "interrupted": "It was interrupted after {work}.",
}


@describe.register
def _(run: Run) -> Report:
    settings, grade = run.training.settings, run.grade
    steps, episodes = counted(run.steps, "step"), counted(run.episodes, "episode")
    work = f"{steps} ({episodes}, {duration(run.seconds)})"
    verdict, good = _STOPPED.get(run.stopped, "It ran for {work}.").format(work=work), None
    if run.grader:
        good, standing = grade.near_optimal, distance_from_optimal(grade)
        if not good and reached_own_aim(run.grader, grade.epsilon_greedy_value):
            good = True
            standing += " It is within 0.1% of the best epsilon-greedy policy, which is its aim."
        verdict = f"{standing} {verdict}"
    report = Report(
        f"{ALGORITHMS[settings.algorithm].title} on {run.problem.name}",
        f"{size_of(run)}, gamma {settings.gamma:g}, seed {settings.seed}",
        verdict,
        good,
        warnings=run.warnings,
    )
    add_grade(report, run.problem, grade, run.estimate)
    add_policy(report, run.problem, run)
    if (settings.free_step_gamma or 1) < 1:
        report.notes.append(
            f"In learning, a step that pays 0 was discounted by {settings.free_step_gamma}, "
            "so Q is a little nearer zero than Q*. The grade is at gamma 1."
        )
    shown = settings_line(run.settings, ("algorithm", "gamma", "seed", "steps", "episodes"))
    report.notes.append(f"Settings: {shown}.")
    return report
