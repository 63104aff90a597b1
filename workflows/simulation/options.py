"""The command line of ``putamen simulate``. Each option's name is a keyword of ``simulate``."""

from argparse import ArgumentParser


def add_simulate_arguments(parser: ArgumentParser) -> None:
    """Add the study, agent, circuit and scanner options. An omitted option is ``None``."""
    add_argument = parser.add_argument_group("study").add_argument
    add_argument(
        "--task",
        help="maze (default), selection, bandit, saccades, flanker, sir, sir2, axcpt, 12ax, "
        "stroop or wcst",
    )
    add_argument("--design", help="start from a named design: reference, long, demo or example")
    add_argument("--subjects", type=int, metavar="N", help="number of participants (24)")
    add_argument("--learners", type=float, metavar="SHARE", help="proportion of learners, 0 to 1")
    add_argument("--runs", type=int, metavar="N", help="runs per participant (1)")
    add_argument("--trials", type=int, metavar="N", help="trials in a run; in the maze, rewards")
    add_argument(
        "--like", metavar="BIDS", help="follow this dataset's trials; with --task, only its timing"
    )
    add_argument(
        "--like-study", metavar="FILE", help="that dataset's study file (BIDS/code/study.toml)"
    )
    add_argument("--window", type=float, metavar="S", help="minimum choice duration in seconds (0)")
    jitter_help = "seconds %s: one number, or the limits of a jitter"
    add_argument(
        "--delay", type=float, nargs="+", metavar="S", help=jitter_help % "from choice to outcome"
    )
    add_argument(
        "--interval", type=float, nargs="+", metavar="S", help=jitter_help % "between trials"
    )

    add_argument = parser.add_argument_group(
        "a behavioural model in place of the circuit"
    ).add_argument
    add_argument(
        "--agent",
        metavar="DIR_OR_MODEL",
        help="the output of fit or run, for its model, parameters and trials; or a model's name",
    )
    add_argument(
        "--signals",
        nargs="+",
        metavar="NAME[=REGION]",
        help="the model's signals that drive BOLD (value predictionError)",
    )
    size_help = "peak percent signal change per SD of the signal: one, or one for each signal (0.2)"
    add_argument("--effect-size", type=float, nargs="+", metavar="PERCENT", help=size_help)
    sd_help = "its SD between participants (half of the effect size)"
    add_argument("--effect-sd", type=float, nargs="+", metavar="PERCENT", help=sd_help)

    add_argument = parser.add_argument_group("circuit").add_argument
    add_argument(
        "--dopamine",
        nargs="+",
        metavar="STATE",
        help="intact (default), or Parkinson's disease off or on medication; several make groups",
    )
    add_argument(
        "--lesions", nargs="+", metavar="PART", help="parts to silence, such as stn or dopamine"
    )
    add_argument(
        "--null",
        nargs="+",
        metavar="CIRCUIT",
        help="remove an effect on BOLD only: frozen-weights, frozen-surprise, direct-link",
    )
    add_argument(
        "--rule", help="plasticity in selection, bandit and saccades: additive or multiplicative"
    )

    add_argument = parser.add_argument_group("scanner").add_argument
    add_argument("--tr", type=float, metavar="S", help="repetition time in seconds (2.8)")
    add_argument("--te", type=float, metavar="S", help="echo time in seconds (0.025)")
    add_argument(
        "--voxel-size", type=float, nargs="+", metavar="MM", help="one or three (3.75 3.75 3)"
    )
    add_argument(
        "--field-of-view",
        type=float,
        nargs=6,
        metavar="MM",
        help="lower and upper MNI limits of x, y and z (the whole brain)",
    )
    add_argument("--noise", type=float, metavar="TIMES", help="multiple of the default noise (1)")
    add_argument(
        "--motion", type=float, metavar="TIMES", help="multiple of the default head motion (1)"
    )
    add_argument(
        "--shared-noise", type=float, metavar="PERCENT", help="noise common to all voxels (0)"
    )
    add_argument(
        "--response", help="haemodynamics: standard, or fast (peaks over a second earlier)"
    )
