"""Errors that a user can act on. Interfaces show their text and map their type to a status."""


class NextscreenError(Exception):
    """A fault whose message names its cause."""


class ConfigError(NextscreenError):
    """A site file, bundle or certificate cannot be used."""


class InputError(NextscreenError):
    """One field of the input is wrong. The text names the field and never holds a patient's value."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"

    def within(self, item: str) -> "InputError":
        """The same fault, with the path of the item that holds the field."""
        return type(self)(f"{item}.{self.field}", self.problem)

    def detached(self) -> "InputError":
        """A copy without a traceback. An error kept as a result would form a cycle with its frames, and so hold
        the whole input in memory until a full collection.
        """
        return type(self)(self.field, self.problem)


class LimitError(InputError):
    """The input is past a stated limit of size or rate."""


class IncompleteError(InputError):
    """Part of the patient's record was not sent, so nothing can be ruled out."""
