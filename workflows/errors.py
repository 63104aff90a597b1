"""The exception for a run that failed for a reason other than invalid input."""


class RunError(RuntimeError):
    """One or more steps failed; the message names them."""
