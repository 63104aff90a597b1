"""Guessed values of study-file keys, and the draft that collects them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Guess:
    """An inferred value for one key, and the reason that the draft shows as a comment."""

    section: str
    key: str
    value: Any
    reason: str


@dataclass
class Draft:
    """Guesses by section and key, and the ``events`` that they were inferred from."""

    task: str
    description: str
    events: pd.DataFrame
    guesses: dict[tuple[str, str], Guess]
    is_table: bool = False
    other_tasks: tuple[str, ...] = ()

    @property
    def can_fit(self) -> bool:
        """Whether the guesses suffice to fit a model."""
        keys = self.guesses.keys()
        return ("models", "compare") in keys or keys >= {
            ("decisions", "choice"),
            ("decisions", "outcome"),
        }

    def get_value(self, section: str, key: str, default: Any = None) -> Any:
        """Return the value guessed for a key, or ``default``."""
        return self.guesses[section, key].value if (section, key) in self.guesses else default

    def set_value(self, section: str, key: str, value: Any, reason: str) -> None:
        """Add or replace the guess for a key."""
        self.guesses[section, key] = Guess(section, key, value, reason)
