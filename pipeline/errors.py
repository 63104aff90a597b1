"""The exception for invalid input that a user can correct."""

from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. Each of ``problems`` names the file, row or key, and the fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = tuple(dict.fromkeys(problems))

    def __str__(self) -> str:
        return "\n".join(self.problems)


def raise_problems(problems: Iterable[str]) -> None:
    """Raise one InputError with all ``problems``, unless there are none."""
    if messages := list(problems):
        raise InputError(*messages)
