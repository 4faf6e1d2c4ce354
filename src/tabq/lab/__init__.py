"""The browser lab."""


def lab() -> None:
    raise NotImplementedError
