"""The options for problems that come as tables."""

from tabq.cli.option import Option

OPTIONS: tuple[Option, ...] = ()
