"""The basal-ganglia action-selection loop (Frank 2005, 2006), with a conflict layer.

Each response has a channel of eight units. Pre-SMA activates candidate responses. Go disinhibits
the thalamus through GPi, NoGo opposes it through GPe, and the STN excites GPi in every channel
while several candidates are active.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.neuron import build_rate_table, compute_fffb_inhibition, step_unit

UNITS = ("presma", "go", "nogo", "gpe", "gpi", "thalamus", "stn", "acc")
PRESMA, GO, NOGO, GPE, GPI, THALAMUS, STN, ACC = range(len(UNITS))
CONFLICT = len(UNITS)

CYCLE = 0.003
"""Duration of a cycle in seconds."""

TIMEOUT_CYCLES = 600
FEEDBACK_DELAY_CYCLES = 20

# Dopamine levels.
TONIC = 0.5
BURST = 1.0
DIP = 0.0

_UNIT_GAINS = (40.0, 4.0, 4.0, 4.0, 10.0, 10.0, 10.0, 4.0)
_INTEGRATION_RATE = 0.1
_RESPONSE_THRESHOLD = 0.95
_MAX_FEEDBACK_CYCLES = 300

# Rows of the inputs array. The early cortical input decays as the late one rises.
_GO_INPUT, _NOGO_INPUT, _HABIT_INPUT, _BIAS_INPUT, _EARLY_INPUT, _LATE_INPUT = range(6)


@cache
def _build_rate_tables() -> Floats:
    return np.stack([build_rate_table(gain) for gain in _UNIT_GAINS])


@compile_cached(inline="always")
def _compute_conductances(
    rates: Floats,
    cortex: Floats,
    inputs: Floats,
    dopamine: float,
    accommodation: float,
    excitation: Floats,
    inhibition: Floats,
) -> None:
    """Fill ``excitation`` and ``inhibition`` from ``rates``; all are (n_units, n_channels)."""
    channel_count = rates.shape[1]
    presma_total = gpe_total = thalamus_total = presma_input_total = 0.0
    for channel in range(channel_count):
        presma_total += rates[PRESMA, channel]
        gpe_total += rates[GPE, channel]
        thalamus_total += rates[THALAMUS, channel]
        presma_input_total += cortex[channel] + rates[THALAMUS, channel]
    presma_inhibition, _ = compute_fffb_inhibition(
        presma_input_total / channel_count, presma_total / channel_count, 0.0, 1.0, 0.35, 1.0
    )
    for channel in range(channel_count):
        presma = rates[PRESMA, channel]
        stn = rates[STN, channel]
        thalamus = rates[THALAMUS, channel]
        go_input = 0.5 * inputs[_GO_INPUT, channel] + 0.25 * presma
        excitation[PRESMA, channel] = cortex[channel] + thalamus
        inhibition[PRESMA, channel] = presma_inhibition
        excitation[GO, channel] = (0.5 + dopamine) * go_input
        inhibition[GO, channel] = 0.6 * dopamine
        excitation[NOGO, channel] = 0.5 * inputs[_NOGO_INPUT, channel] + 0.25 * presma
        inhibition[NOGO, channel] = 0.8 * dopamine
        excitation[GPE, channel] = 0.7 + 0.1 * stn
        inhibition[GPE, channel] = 2 * rates[NOGO, channel]
        excitation[GPI, channel] = 1 + 0.4 * stn
        inhibition[GPI, channel] = 3 * rates[GO, channel] + 1.5 * rates[GPE, channel]
        excitation[THALAMUS, channel] = 0.6 * presma
        # Without lateral inhibition, two valuable options are both disinhibited and neither wins.
        inhibition[THALAMUS, channel] = 2 * rates[GPI, channel] + 1.5 * (thalamus_total - thalamus)
        excitation[STN, channel] = 0.6 * presma_total
        inhibition[STN, channel] = 0.4 * gpe_total / channel_count + accommodation
        excitation[ACC, channel] = presma
        inhibition[ACC, channel] = 0.0


@compile_cached(nogil=True, error_model="numpy")
def _run_cycles(
    rates: Floats,
    activity: Floats,
    slow_state: Floats,
    inputs: Floats,
    dopamine: Floats,
    start: int,
    threshold: float,
    intact: Floats,
    tables: Floats,
    normals: Floats,
) -> int:
    """Run a cycle per element of ``dopamine``, or until a pre-SMA rate exceeds ``threshold``.

    ``slow_state`` holds each channel's AR(1) noise, then the STN's accommodation. Returns the
    index of the last row written to ``rates``.
    """
    channel_count = rates.shape[2]
    excitation = np.empty((len(intact), channel_count))
    inhibition = np.empty((len(intact), channel_count))
    cortex = np.empty(channel_count)
    for cycle in range(start, start + len(dopamine)):
        current = rates[cycle]
        decay = np.exp(-cycle / 50)
        for channel in range(channel_count):
            slow_state[channel] = 0.95 * slow_state[channel] + 0.00312 * normals[cycle, channel]
            priming = (
                decay * inputs[_EARLY_INPUT, channel] + (1 - decay) * inputs[_LATE_INPUT, channel]
            )
            sustained = inputs[_HABIT_INPUT, channel] + inputs[_BIAS_INPUT, channel]
            cortex[channel] = sustained + priming + slow_state[channel]
        accommodation = slow_state[channel_count]
        _compute_conductances(
            current, cortex, inputs, dopamine[cycle - start], accommodation, excitation, inhibition
        )
        slow_state[channel_count] += (2 * current[STN, 0] - accommodation) / 100
        for unit in range(len(intact)):
            drive = 0.0
            table = tables[unit]
            for channel in range(channel_count):
                g_e = excitation[unit, channel]
                g_i = inhibition[unit, channel]
                rate = step_unit(current[unit, channel], g_e, g_i, table, _INTEGRATION_RATE)
                rates[cycle + 1, unit, channel] = intact[unit] * rate
                drive += g_e + 0.25 * g_i
            activity[unit, cycle + 1] = drive / channel_count
        acc_sum = acc_sum_of_squares = 0.0
        for channel in range(channel_count):
            acc_sum += rates[cycle + 1, ACC, channel]
            acc_sum_of_squares += rates[cycle + 1, ACC, channel] ** 2
        activity[CONFLICT, cycle + 1] = (acc_sum**2 - acc_sum_of_squares) / 2
        for channel in range(channel_count):
            if rates[cycle + 1, PRESMA, channel] > threshold:
                return cycle + 1
    return start + len(dopamine)


class Selection(NamedTuple):
    """The selected channel and the latency in cycles."""

    response: int
    cycles: int

    @property
    def timed_out(self) -> bool:
        return self.cycles >= TIMEOUT_CYCLES


class Loop:
    """The action-selection loop.

    Parameters
    ----------
    channel_count : int
        Number of responses.
    rng : Generator
        Source of the cortical noise.
    tonic : float
        Tonic dopamine level.
    lesions : collection of str
        The :data:`UNITS` to silence. Other names are ignored.
    """

    def __init__(
        self,
        channel_count: int,
        rng: np.random.Generator,
        tonic: float = TONIC,
        lesions: Collection[str] = (),
    ) -> None:
        max_cycles = TIMEOUT_CYCLES + _MAX_FEEDBACK_CYCLES
        self._rng = rng
        self._tonic = np.full(TIMEOUT_CYCLES, tonic)
        self._intact = np.array([unit not in lesions for unit in UNITS], float)
        self._rates = np.zeros((max_cycles + 1, len(UNITS), channel_count))
        self._rates[0, GPE] = 0.6
        self._rates[0, GPI] = 0.8
        self._activity = np.zeros((CONFLICT + 1, len(self._rates)))
        self._normals = np.zeros((max_cycles, channel_count))
        self._inputs = np.zeros((6, channel_count))
        self._slow_state = np.zeros(channel_count + 1)
        self._cycle = 0

    def select_response(
        self,
        go: Floats,
        nogo: Floats,
        habit: Floats,
        early_input: Floats | float = 0.0,
        late_input: Floats | float = 0.0,
    ) -> Selection:
        """Start a trial and run until a response or the timeout.

        Parameters
        ----------
        go, nogo, habit : ndarray, shape (n_channels,)
            Input to the Go, NoGo and pre-SMA units.
        early_input, late_input : ndarray of shape (n_channels,), or float
            Additional pre-SMA input. The first decays and the second rises, with a time constant
            of 50 cycles.

        Returns
        -------
        Selection
        """
        for row, values in enumerate((go, nogo, habit, 0.0, early_input, late_input)):
            self._inputs[row] = values
        self._slow_state[:] = 0
        self._cycle = 0
        self._advance(self._tonic, _RESPONSE_THRESHOLD)
        return Selection(self.winning_channel, self._cycle)

    def run_feedback(
        self, level: float, phasic_cycles: int = 50, bias: float = 0.02, cycles: int = 200
    ) -> None:
        """Continue the trial after the response, with a phasic change in dopamine.

        Parameters
        ----------
        level : float
            Dopamine level during the burst or dip.
        phasic_cycles : int
            Duration of the burst or dip, which starts after ``FEEDBACK_DELAY_CYCLES``.
        bias : float
            Top-down input to the selected response.
        cycles : int
            Number of cycles to run.
        """
        if self._cycle + cycles > len(self._normals) or cycles > _MAX_FEEDBACK_CYCLES:
            raise ValueError(
                f"cycles={cycles}: a trial's feedback lasts at most {_MAX_FEEDBACK_CYCLES} cycles "
                "in total."
            )
        self._inputs[_BIAS_INPUT, self.winning_channel] = bias
        dopamine = self._tonic[:cycles].copy()
        dopamine[FEEDBACK_DELAY_CYCLES : FEEDBACK_DELAY_CYCLES + phasic_cycles] = level
        self._advance(dopamine, np.inf)

    def run_graded_feedback(self, dopamine: float, cycles: int) -> None:
        """Run feedback with a burst or dip whose duration is proportional to ``abs(dopamine)``."""
        self.run_feedback(BURST if dopamine > 0 else DIP, round(70 * abs(dopamine)), cycles=cycles)

    def _advance(self, dopamine: Floats, threshold: float) -> None:
        self._rng.standard_normal(out=self._normals[self._cycle : self._cycle + len(dopamine)])
        self._cycle = _run_cycles(
            self._rates,
            self._activity,
            self._slow_state,
            self._inputs,
            dopamine,
            self._cycle,
            threshold,
            self._intact,
            _build_rate_tables(),
            self._normals,
        )

    @property
    def winning_channel(self) -> int:
        """The channel whose pre-SMA rate is currently highest."""
        return int(self._rates[self._cycle, PRESMA].argmax())

    @property
    def rates(self) -> Floats:
        """Firing rates, shape (n_cycles, n_units, n_channels); overwritten by the next trial."""
        return self._rates[1 : self._cycle + 1]

    @property
    def activity(self) -> Floats:
        """Drives and conflict, shape (n_units + 1, n_cycles); overwritten by the next trial."""
        return self._activity[:, 1 : self._cycle + 1]

    @property
    def drives(self) -> Floats:
        """Mean excitation plus a quarter of inhibition, shape (n_cycles, n_units)."""
        return self.activity[:CONFLICT].T

    @property
    def conflict(self) -> Floats:
        """Sum of the pairwise products of the ACC rates, shape (n_cycles,)."""
        return self.activity[CONFLICT].copy()
