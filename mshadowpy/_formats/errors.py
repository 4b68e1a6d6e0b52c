"""The error that every reader raises for bad bytes."""


class FormatError(ValueError):
    """The bytes are not a valid file of their format, or go past one of the documented limits.

    `format` names the format, and `offset` is the position in bytes of the field that was wrong.
    """

    def __init__(self, problem: str, format: str | None = None, offset: int | None = None) -> None:
        super().__init__(problem if format is None else f"{format}, byte {offset}: {problem}")
        self.problem = problem
        self.format = format
        self.offset = offset
