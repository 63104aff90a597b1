"""The registry of built-in models, and the selection of a model's free parameters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from putamen.models.base import ChoiceRule, Gaussian, LearningModel, Softmax, Wiener
from putamen.models.family.baseline import BASELINES
from putamen.models.family.change_point import CHANGE_POINT
from putamen.models.family.hgf import HGF
from putamen.models.family.hmm import HMM
from putamen.models.family.hyperbolic import HYPERBOLIC
from putamen.models.family.kalman import KALMAN
from putamen.models.family.orl import ORL
from putamen.models.family.pavlovian import PAVLOVIAN
from putamen.models.family.pearce_hall import PEARCE_HALL
from putamen.models.family.prospect import PROSPECT
from putamen.models.family.pvl_delta import PVL_DELTA
from putamen.models.family.q_learning import CORE_PARAMETERS, MECHANISMS, create_q_learning
from putamen.models.family.rl_ddm import RL_DDM
from putamen.models.family.rlwm import RLWM
from putamen.models.family.two_step import TWO_STEP

LIBRARY: dict[str, LearningModel] = {
    model.name: model
    for model in (
        PEARCE_HALL, KALMAN, HMM, HGF, TWO_STEP, RL_DDM, RLWM, PVL_DELTA, ORL,
        PROSPECT, HYPERBOLIC, PAVLOVIAN, CHANGE_POINT,
    )
}  # fmt: skip
"""The built-in models beyond the Q-learning family, by name."""

Q_PARAMETERS = CORE_PARAMETERS | MECHANISMS
Q_RULES = {
    "zero": ("alpha_loss", "beta"),
    "single": ("alpha", "beta"),
    "double": ("alpha_gain", "alpha_loss", "beta"),
}
BASELINE_NAME = "none"
RULE_TERMS: dict[type, tuple[str, ...]] = {
    Softmax: ("lapse", "perseveration", "bias"),
    Wiener: ("lapse", "bias"),
    Gaussian: ("lapse",),
}
"""The optional parameters of each choice rule. A rule with ``bias`` also takes features."""
_Q_SWITCHES = (
    "forgetting", "unchosen", "sensitivity", "lapse", "perseveration", "pavlovian", "bias",
)  # fmt: skip


@dataclass(frozen=True)
class Model:
    """A model with a choice of free parameters.

    Attributes
    ----------
    name : str
    free : tuple of str
        What is estimated: parameters of the model, ``lapse``, ``perseveration``, ``bias``, or a
        feature of the options. In Q-learning, ``alpha`` is one rate for gains and losses.
    held : mapping of str to float
        Constants for other parameters, in the data's units.
    no_reward : float, optional
        Recodes outcomes of 0.
    definition : LearningModel, optional
        The default is Q-learning with the mechanisms that ``free`` and ``held`` name.

    Examples
    --------
    >>> win_stay = Model("win-stay", free=("beta", "bias"), held={"alpha": 1})
    """

    name: str
    free: tuple[str, ...]
    held: Mapping[str, float] = field(default_factory=dict)
    no_reward: float | None = None
    definition: LearningModel | None = None

    @property
    def terms(self) -> tuple[str, ...]:
        return (*self.free, *self.held)

    @property
    def learns(self) -> bool:
        """Whether good outcomes raise values."""
        if self.definition:
            return self.definition.update is not None
        return bool({"alpha", "alpha_gain"} & set(self.terms))

    @property
    def has_values(self) -> bool:
        """Whether options differ in value, as they do not in ``none``."""
        return self.resolve_definition() not in BASELINES.values()

    @property
    def label(self) -> str:
        """The name, with the no-reward coding if there is one."""
        return self.name if self.no_reward is None else f"{self.name}({self.no_reward:g})"

    def resolve_definition(
        self, further_terms: Collection[str] = (), has_fixed_values: bool = False
    ) -> LearningModel:
        """Return ``definition``, or the member of the Q-learning family that has the terms."""
        if self.definition:
            return self.definition
        terms = {*self.terms, *further_terms}
        if terms.isdisjoint(Q_PARAMETERS):
            return BASELINES[Softmax]
        return create_q_learning(frozenset(terms & MECHANISMS.keys()), has_fixed_values)

    def recode(self, no_reward: float | None) -> Model:
        """Return the model under a no-reward coding, which means nothing to one without values."""
        return replace(self, no_reward=no_reward) if self.has_values else self


def _check_known(kind: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        nearest = get_close_matches(word.lower(), known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(known)}"
        raise ValueError(f"{word!r} is not a {kind}; {hint}")


def _list_terms(definition: LearningModel) -> tuple[list[str], list[str]]:
    """Return the parameters that are free by default, and the optional terms."""
    free = [name for name, parameter in definition.parameters.items() if parameter.free]
    optional = [name for name in definition.parameters if name not in free]
    return free, [*optional, *RULE_TERMS[type(definition.choice_rule)]]


def parse_model_name(
    name: str,
    *,
    bias: bool = True,
    features: Collection[str] = (),
    definitions: Collection[LearningModel] = (),
    baseline_rule: type[ChoiceRule] = Softmax,
) -> Model:
    """Return the model for a name followed by switches or features, as in ``single+lapse``.

    Parameters
    ----------
    bias : bool
        Whether to free ``bias``, if the model's choice rule has one.
    features : collection of str
        The features that the name may include.
    definitions : collection of LearningModel
        Users' models, whose names are valid beside the library's.
    baseline_rule : type
        The choice rule of ``none``.
    """
    base_name, *requested = (part.strip() for part in name.split("+"))
    registry = {BASELINE_NAME: BASELINES[baseline_rule], **LIBRARY}
    registry |= {definition.name: definition for definition in definitions}
    _check_known("model", base_name, dict.fromkeys([BASELINE_NAME, *Q_RULES, *registry]))
    definition = registry.get(base_name)
    free, optional = _list_terms(definition) if definition else (Q_RULES[base_name], _Q_SWITCHES)
    has_bias = "bias" in optional
    optional = [*optional, *features] if has_bias else optional
    for term in requested:
        if base_name == BASELINE_NAME and term in (*MECHANISMS, "lapse"):
            raise ValueError(f"{term!r} needs a model with values, such as 'single+{term}'")
        _check_known(f"switch or feature of {base_name!r}", term, optional)
    switches = [term for term in optional if term in requested]
    terms = [*free, *switches, "bias"] if bias and has_bias else [*free, *switches]
    return Model(
        "+".join([base_name, *switches]), tuple(dict.fromkeys(terms)), {}, None, definition
    )
