"""The options for going past the table: binning and the DQN."""

from tabq.cli.option import Option

OPTIONS: tuple[Option, ...] = ()
