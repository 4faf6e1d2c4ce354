"""`tabq compare`"""

from typing import Any

import tabq
from tabq.cli.options import AsJson, Problem, given, taking
from tabq.errors import tell
from tabq.interruption import ending_gently
from tabq.settings.commands import CompareSettings


@taking(CompareSettings, sweeps=True)
def compare(problem: Problem, *, as_json: AsJson = False, **options: Any) -> None:
    """Run many seeds and settings, side by side.

    Repeat any setting to try each of its values: --algorithm q-learning --algorithm sarsa
    """
    from tabq.cli.console import present, working

    with ending_gently():
        try:
            with working("Comparing") as progress:
                comparison = tabq.compare(problem, progress=progress, **given(options))
        except tabq.Interrupted as interruption:
            done = int(interruption.run.results.done.sum())
            advice = (
                "The same command goes on from there."
                if options["out"]
                else "With --out FILE.csv they would be kept."
            )
            tell(f"Interrupted after {done:,} runs. {advice}")
            if done and not options["out"]:
                present(interruption.run, as_json)
            raise
    present(comparison, as_json)
