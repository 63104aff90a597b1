"""The command line of ``putamen power``: that of ``simulate``, with several sizes to try."""

from argparse import ArgumentParser

from putamen.workflows.simulation.options import add_simulate_arguments


def add_power_arguments(parser: ArgumentParser) -> None:
    """Add the options of ``power``. Each option's name is a keyword of that function."""
    parser.conflict_handler = "resolve"
    add_simulate_arguments(parser)
    add_argument = parser.add_argument_group("power").add_argument
    add_argument(
        "--subjects", type=int, nargs="+", metavar="N", help="participant counts to try (15 to 100)"
    )
    add_argument(
        "--runs", type=int, nargs="+", metavar="N", help="numbers of runs to try (up to an hour)"
    )
    add_argument("--correction", help="voxel (default), tfce, regions or none")
    add_argument("--cohorts", type=int, metavar="N", help="cohorts to draw for each design (200)")
    add_argument(
        "--pilot",
        "--like",
        metavar="BIDS",
        help="follow this study's trials, learning and noise; with --task, its timing and noise",
    )
    add_argument(
        "--study", "--like-study", metavar="FILE", help="its study file (BIDS/code/study.toml)"
    )
