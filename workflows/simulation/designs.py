"""The settings of a simulated study, and the named designs."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from putamen.pipeline.errors import InputError
from putamen.workflows.simulation.anatomy import WHOLE_BRAIN


def convert_to_list(value: Any) -> list[Any]:
    """Return the items of an iterable ``value``, or a scalar or string as a list of one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _broadcast_scalar(length: int) -> BeforeValidator:
    """Return a validator that repeats a single number ``length`` times."""

    def broadcast_value(value: Any) -> list[Any]:
        values = convert_to_list(value)
        return values * length if len(values) == 1 else values

    return BeforeValidator(broadcast_value)


def _validate_limits(limits: tuple[float, ...]) -> tuple[float, ...]:
    if any(lower > upper for lower, upper in zip(limits[::2], limits[1::2], strict=True)):
        raise ValueError("the lower limit must come first")
    return limits


def _normalize_name(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_Name = Annotated[str, BeforeValidator(_normalize_name)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(convert_to_list)]
_Seconds = Annotated[float, Field(ge=0, le=60)]
_Jitter = Annotated[
    tuple[_Seconds, _Seconds], _broadcast_scalar(2), AfterValidator(_validate_limits)
]
_VoxelEdge = Annotated[float, Field(ge=1.5, le=12)]
_VoxelSize = Annotated[tuple[_VoxelEdge, _VoxelEdge, _VoxelEdge], _broadcast_scalar(3)]
_Coordinate = Annotated[float, Field(ge=-130, le=130)]
_BoundingBox = Annotated[
    tuple[_Coordinate, ...], Field(min_length=6, max_length=6), AfterValidator(_validate_limits)
]

TIMING_SETTINGS = ("window", "delay", "interval")


class StudyDesign(BaseModel):
    """A study to simulate. ``simulate`` documents the fields; None selects the task's default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    task: _Name = "maze"
    subjects: int = Field(24, ge=1, le=5000)
    learners: float | None = Field(None, ge=0, le=1)
    runs: int = Field(1, ge=1, le=100)
    trials: int | None = Field(None, ge=1, le=1000)
    window: _Seconds | None = None
    delay: _Jitter | None = None
    interval: _Jitter | None = None
    dopamine: _Names = Field(("intact",), min_length=1)
    lesions: _Names = ()
    null: _Names = ()
    rule: _Name | None = None
    tr: float = Field(2.8, ge=0.3, le=6)
    te: float = Field(0.025, ge=0.005, le=0.1)
    voxel_size: _VoxelSize = (3.75, 3.75, 3.0)
    field_of_view: _BoundingBox = WHOLE_BRAIN
    noise: float = Field(1.0, ge=0, le=10)
    motion: float = Field(1.0, ge=0, le=20)
    shared_noise: float = Field(0.0, ge=0, le=10)
    response: Annotated[Literal["standard", "fast"], BeforeValidator(_normalize_name)] = "standard"

    def replace_settings(self, **settings: Any) -> Self:
        """Return a validated copy with ``settings`` replaced. A value of None is ignored."""
        changes = {name: value for name, value in settings.items() if value is not None}
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            messages = (_format_error(details, changes) for details in error.errors())
            raise InputError(*messages) from error


def select_design_settings(arguments: Mapping[str, Any], *excluded: str) -> dict[str, Any]:
    """Return the ``arguments`` that set a design's field, other than ``task`` and ``excluded``."""
    return {
        name: arguments[name]
        for name in StudyDesign.model_fields
        if name not in ("task", *excluded) and arguments[name] is not None
    }


_UNIT_HINTS = {"learners": " It is a proportion."} | dict.fromkeys(
    ("tr", "te", *TIMING_SETTINGS), " It is in seconds."
)
_LENGTH_HINTS = {"voxel_size": "one number or three"} | dict.fromkeys(
    ("delay", "interval"), "one number or two"
)


def _format_error(details: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """Return the message for one of pydantic's validation errors."""
    name = details["loc"][0]
    if details["type"] in ("missing", "too_long") and name in _LENGTH_HINTS:
        return f"{name} = {settings[name]}: give {_LENGTH_HINTS[name]}."
    reason = details["msg"].removeprefix("Value error, ")
    return f"{name} = {settings[name]}: {reason}.{_UNIT_HINTS.get(name, '')}"


DESIGNS = {
    "reference": StudyDesign(subjects=55),
    # Choices that end with the response shorten as value rises, which hides changes in coupling.
    "long": StudyDesign(task="bandit", subjects=80, runs=3, window=1.5),
    # Longer, jittered walks and a pause between trials decorrelate choice and outcome regressors.
    "demo": StudyDesign(subjects=32, learners=26 / 32, runs=4, delay=(3, 9), interval=(0, 3)),
    # A block around the right striatum, which is what fits in 5 MB at the published voxel size.
    "example": StudyDesign(
        subjects=18, learners=5 / 6, runs=4, field_of_view=(3, 34, -19, 23, -12, 12)
    ),
}


def find_design(design: str | StudyDesign | None) -> StudyDesign:
    """Return the design called ``design``, a design object unchanged, or the default for None."""
    if not isinstance(design, str):
        return design or StudyDesign()
    if _normalize_name(design) not in DESIGNS:
        raise InputError(f"design: there is no {design!r}. Choose from {', '.join(DESIGNS)}.")
    return DESIGNS[_normalize_name(design)]
