"""The ``putamen`` command. Each option's name is a keyword of the command's function."""

import logging
import sys
import time
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Any

from putamen.pipeline.errors import InputError
from putamen.workflows.errors import RunError
from putamen.workflows.evaluation.power.options import add_power_arguments
from putamen.workflows.logs import log_to_stderr
from putamen.workflows.simulation.options import add_simulate_arguments

_LOGGER = logging.getLogger(__name__)
_MAX_PRINTED_ERRORS = 50


def _parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of zero or more")
    return int(text)


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a whole number of one or more")
    return int(text)


# Each argument's flags and argparse keywords. An omitted option keeps its function's default.
_ARGUMENTS: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
    "bids": (["bids"], {"metavar": "BIDS", "help": "the BIDS dataset"}),
    "source": (
        ["source"],
        {"metavar": "BIDS_OR_TABLE", "help": "a dataset, a table, or a directory of tables"},
    ),
    "draft_source": (["bids"], {"metavar": "BIDS_OR_TABLE", "help": "as for check"}),
    "out": (["out"], {"metavar": "OUT", "help": "the output directory"}),
    "level": (
        ["level"],
        {
            "nargs": "?",
            "choices": ["participant", "group"],
            "default": None,
            "help": "default: both",
        },
    ),
    "study": (["--study"], {"metavar": "FILE", "help": "default: BIDS/code/study.toml"}),
    "models": (
        ["--models"],
        {
            "nargs": "+",
            "action": "extend",
            "metavar": "FILE.py",
            "help": "Python files that define your own models, and that putamen runs",
        },
    ),
    "task": (
        ["-t", "--task", "--task-id"],
        {"dest": "task", "help": "needed if there are several"},
    ),
    "fmriprep": (
        ["-d", "--fmriprep", "--derivatives"],
        {"metavar": "DIR", "help": "preprocessed scans; default: BIDS/derivatives/fmriprep"},
    ),
    "preset": (["--preset"], {"choices": ["horga2015"], "help": "use a study's published methods"}),
    "participants": (
        ["--participant-label", "--participant_label"],
        {
            "dest": "participants",
            "nargs": "+",
            "action": "extend",
            "metavar": "LABEL",
            "help": "analyse only these participants' scans; all choices are still fitted",
        },
    ),
    "work_dir": (["-w", "--work-dir"], {"metavar": "DIR", "help": "job logs; default: OUT/work"}),
    "seed": (
        ["--random-seed", "--seed"],
        {"dest": "seed", "type": _parse_seed, "metavar": "N", "help": "default: 0"},
    ),
    "nprocs": (
        ["--nprocs", "--n-cpus", "--n_cpus", "--nthreads"],
        {
            "type": _parse_positive_integer,
            "metavar": "N",
            "help": "steps to run at once; default: one per CPU",
        },
    ),
    "mem_gb": (["--mem-gb"], {"type": float, "metavar": "GB", "help": "memory for all steps"}),
    "slurm": (
        ["--slurm"],
        {
            "nargs": "?",
            "const": "",
            "metavar": "OPTIONS",
            "help": "submit each step as a Slurm job, as in --slurm='--partition=short'",
        },
    ),
    "replace_results": (
        ["--replace-results"],
        {
            "action": "store_true",
            "help": "move the results of missing participants or model files, another dataset or a "
            "larger group to OUT/superseded",
        },
    ),
    "verbose": (
        ["-v", "--verbose"],
        {"action": "store_true", "help": "log each step and its time, in place of a progress bar"},
    ),
    "only": (["--only"], {"type": int, "nargs": "+", "metavar": "N", "help": "rows to run"}),
    "parts": (
        ["--only"],
        {
            "nargs": "+",
            "metavar": "PART",
            "help": "long, stress, frozen, direct, dopamine, place, workflow or reference",
        },
    ),
    "effort": (
        ["--effort"],
        {
            "type": _parse_positive_integer,
            "metavar": "N",
            "help": "simulate this many times more; default: 1",
        },
    ),
}

# Each command's function under putamen.workflows, its summary, and its keys in _ARGUMENTS.
_COMMANDS = {
    "demo": ("demo:demo", "simulate a study and analyse it", "out seed nprocs"),
    "run": (
        "analysis.commands:run",
        "analyse a study, from choices and scans to a report",
        "bids out level study models fmriprep preset participants work_dir seed nprocs mem_gb "
        "slurm replace_results",
    ),
    "fit": (
        "analysis.commands:fit",
        "analyse behaviour alone",
        "source out study models preset work_dir seed nprocs replace_results",
    ),
    "init": (
        "analysis.drafting:init",
        "draft a study file from the events",
        "draft_source task study",
    ),
    "check": (
        "analysis.drafting:check",
        "show what was understood, and every problem",
        "source study models fmriprep preset",
    ),
    "simulate": (
        "simulation.dataset:simulate",
        "write a dataset with known truth",
        "out models seed nprocs",
    ),
    "phenomena": (
        "evaluation.phenomena.command:run_phenomena",
        "reproduce the circuits' published results",
        "out only seed nprocs",
    ),
    "validate": (
        "evaluation.validation.command:validate",
        "score the whole analysis against simulated truth",
        "out parts effort seed nprocs",
    ),
    "power": (
        "evaluation.power.command:power",
        "find what a design can detect, by participant and trial count",
        "out models fmriprep preset seed nprocs",
    ),
}
_COMMANDS_WITH_PROGRESS = {"demo", "run", "fit", "validate", "power", "phenomena"}


def parse_arguments(argv: Sequence[str]) -> dict[str, Any]:
    """Return the keywords of the command's function, with ``command`` and any ``verbose``."""
    parser = ArgumentParser(
        prog="putamen", description="Model-based fMRI of reinforcement learning."
    )
    parser.add_argument("--version", action="version", version=f"putamen {version('putamen')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary, arguments) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            argument_default=SUPPRESS,
        )
        for argument in [*arguments.split(), "verbose"]:
            flags, keywords = _ARGUMENTS[argument]
            command.add_argument(*flags, **keywords)
    add_simulate_arguments(commands.choices["simulate"])
    add_power_arguments(commands.choices["power"])
    if argv and argv[0] in _COMMANDS:
        # Intermixed parsing lets the optional level follow an option.
        return {
            "command": argv[0],
            **vars(commands.choices[argv[0]].parse_intermixed_args(argv[1:])),
        }
    return vars(parser.parse_args(argv))


def _run_command(command: str, options: dict[str, Any], *, verbose: bool) -> int:
    """Call the command's function, print its result, and return the exit status."""
    start_time = time.monotonic()
    _LOGGER.info("%s: started with %s", command, options)
    import_module("putamen.workflows.caches")
    module_name, function_name = _COMMANDS[command][0].split(":")
    if command in _COMMANDS_WITH_PROGRESS:
        options["progress"] = not verbose
    result = getattr(import_module(f"putamen.workflows.{module_name}"), function_name)(**options)
    _LOGGER.info("%s: finished in %.1f s", command, time.monotonic() - start_time)
    if "passed" not in getattr(result, "columns", ()):
        print(result)
        return 0
    passed = result["passed"].dropna()
    summary = f"{passed.sum()} of {len(passed)} rows passed: " if len(passed) else ""
    print(f"{summary}{options['out']}/report.html")
    return 0 if passed.all() else 1


def _print_errors(*messages: str) -> None:
    for message in messages[:_MAX_PRINTED_ERRORS]:
        print(f"putamen: {message}", file=sys.stderr)
    if len(messages) > _MAX_PRINTED_ERRORS:
        print(f"putamen: and {len(messages) - _MAX_PRINTED_ERRORS} more.", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 2 for invalid input, 1 for a failed step or scorecard row, else 0."""
    options = parse_arguments(sys.argv[1:] if argv is None else argv)
    verbose = options.pop("verbose", False)
    try:
        with log_to_stderr(verbose=verbose):
            return _run_command(options.pop("command"), options, verbose=verbose)
    except InputError as error:
        print(*getattr(error, "__notes__", ()), end="", flush=True)
        _print_errors(*error.problems)
        return 2
    except BrokenPipeError:  # The reader of standard output, such as `head`, has exited.
        return 141
    except (PermissionError, NotADirectoryError) as error:
        _print_errors(f"{error.filename}: {error.strerror}. Check the path and its permissions.")
        return 2
    except (RunError, OSError) as error:
        _print_errors(str(error))
        return 1
    except KeyboardInterrupt:
        _print_errors("interrupted.")
        return 130
