"""A command's --help: the options that most people need, and then the others under headings."""

from typing import Any

from typer.core import TyperCommand

from tabq.settings import learning, problems
from tabq.settings.commands import RunSettings
from tabq.settings.declaration import declared

# These lead, in this order, whichever heading they would otherwise have.
FIRST: tuple[str, ...] = (
    "param",
    "policy",
    "gamma",
    "horizon",
    "average",
    "env_arg",
    "algorithm",
    "steps",
)
FIRST += ("episodes", "seeds", "seed", "baseline", "out", "plot", "details", "as_json")
# An option goes under the first heading that has it.
_HEADINGS: dict[str, list[type]] = {
    "Games": [problems.GameOptions],
    "Grids": [problems.GridOptions],
    "Tables and files": [problems.TableOptions, problems.FileOptions],
    "Simulators and environments": [problems.ProblemOptions],
    "Learning": [learning.TabularSettings],
    "Networks and tiles": [RunSettings],
}
_ORDER = ("Arguments", "Options", "Learning", "Networks and tiles", *reversed(_HEADINGS))


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in _ORDER}
        for parameter in sorted(self.get_params(ctx), key=_place):
            if record := parameter.get_help_record(ctx):
                sections[_heading(parameter)].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _place(parameter: Any) -> int:
    return FIRST.index(parameter.name) if parameter.name in FIRST else len(FIRST)


def _heading(parameter: Any) -> str:
    """A command's own option may share a name with a setting of another, but not its words."""
    if parameter.param_type_name == "argument":
        return "Arguments"
    for heading, groups in () if parameter.name in FIRST else _HEADINGS.items():
        settings = (declared(group).get(parameter.name) for group in groups)
        if any(each and parameter.help.startswith(each.help) for each in settings):
            return heading
    return "Options"
