"""The options for problems that come as tables."""

from tabq.cli.option import Option

OPTIONS: tuple[Option, ...] = (
    Option("start", "STATE", "Where episodes start: a state, or a mixture as in 'a=0.2,b=0.8'."),
    Option("columns", "ROLE=NAME,...", "Tables: other names, as in 'state=x+y,cost=Spend'.", True),
    Option("sheet", "NAME", "Tables: which sheet of a workbook."),
)
