"""The public API: every name that the manual shows. Each command is one of these functions."""

import putamen.workflows.caches  # noqa: F401
from putamen.models.base import Gaussian, Latent, LearningModel, Signal, Softmax, Wiener
from putamen.models.evaluation.conformance import check_model
from putamen.models.family.catalogue import LIBRARY, Model
from putamen.models.parameters import INVERSE_TEMPERATURE, LEARNING_RATE, WEIGHT, Parameter, expit
from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.pipeline.config.study_file import read_study
from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.single_run import FirstLevel
from putamen.pipeline.group.maps import group_map
from putamen.pipeline.group.multilevel import regional_model
from putamen.pipeline.mediation.tables import mediate
from putamen.pipeline.report.pages import write_person_page, write_report
from putamen.simulate.circuits.paradigms import BANDIT
from putamen.simulate.circuits.pbwm.agent import NetworkAgent
from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.session import Paradigm, Step
from putamen.simulate.tasks.interface import Trial
from putamen.simulate.tasks.repertoire import Repertoire, question
from putamen.workflows.analysis.commands import fit, init_putamen_wf, run
from putamen.workflows.analysis.drafting import check, init
from putamen.workflows.demo import demo
from putamen.workflows.errors import RunError
from putamen.workflows.evaluation.phenomena.command import run_phenomena as phenomena
from putamen.workflows.evaluation.power.command import power
from putamen.workflows.evaluation.validation.command import validate
from putamen.workflows.simulation.dataset import simulate

__all__ = [
    "BANDIT",
    "INVERSE_TEMPERATURE",
    "LEARNING_RATE",
    "LIBRARY",
    "WEIGHT",
    "FirstLevel",
    "Gaussian",
    "InputError",
    "Latent",
    "LearningModel",
    "Model",
    "Network",
    "NetworkAgent",
    "Paradigm",
    "Parameter",
    "Repertoire",
    "RunError",
    "Settings",
    "Signal",
    "Softmax",
    "Step",
    "Trial",
    "Wiener",
    "check",
    "check_model",
    "demo",
    "expit",
    "fit",
    "fit_choices",
    "group_map",
    "init",
    "init_putamen_wf",
    "mediate",
    "phenomena",
    "power",
    "question",
    "read_study",
    "regional_model",
    "run",
    "simulate",
    "validate",
    "write_person_page",
    "write_report",
]
