"""A section for each contrast, and the viewer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

from putamen.pipeline.formatting import format_count, split_camel_case
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import (
    Block,
    PageSection,
    Text,
    build_collapsible,
    build_table,
    prepend_heading,
)
from putamen.pipeline.report.brain.maps import MEDIATOR, STANDARD_GROUPS, StoredGroupMap
from putamen.pipeline.report.brain.slices import BackgroundImage
from putamen.pipeline.report.brain.viewer import build_viewer
from putamen.pipeline.report.labels import get_seed_label
from putamen.pipeline.report.results import Results
from putamen.pipeline.report.sections import regions
from putamen.pipeline.report.sections.behaviour import build_halves_chart
from putamen.pipeline.report.sections.design_limits import describe_prediction_error_test
from putamen.pipeline.report.sections.maps import (
    build_cluster_table,
    build_striatum_chart,
    build_whole_brain_chart,
)

_MAX_MONTAGE_ROWS = 6
_MAX_STUDY_GROUP_MAPS = 60
"""The number of study-group maps above which only those with clusters are drawn."""

_ERROR_PART_TEXT = "One part of a prediction error, adjusted for the other."
_EITHER_PERIOD_TEXT = (
    "Outcomes follow choices too closely to say at which of them activity follows value. This "
    "contrast adds the two effects. A prediction error makes it negative."
)
_TIME_CONTROL_TEXT = (
    "Value tends to rise through a run, and so may anything else. The control adds linear "
    "time to the model. An effect that survives it is more than a steady drift. If value "
    "and time are closely correlated, the control is imprecise and a real effect may fail."
)
_COVARIANCE_TEXT = (
    "Positive effects are trial-to-trial covariance with the seed that grows with the signal, "
    "beyond what a change in the seed's own variance explains. Unlike the PPI, it is sensitive to "
    "regions that drive the seed."
)

Contrasts = Mapping[str, Sequence[StoredGroupMap]]


def get_anchor(contrast: str) -> str:
    """Return the HTML id of the section or heading of ``contrast``."""
    return f"map-{contrast}"


def build_imaging_sections(results: Results, contrasts: Contrasts) -> list[PageSection]:
    """Build a section for each signal and each other kind of contrast, and the viewer."""
    if not contrasts:
        return []
    all_maps = [group_map for maps in contrasts.values() for group_map in maps]
    background = BackgroundImage.from_coverage(results.outputs.space, all_maps[0].coverage)
    viewer, viewable_maps = build_viewer(all_maps, background)
    has_many_maps = (
        sum(group_map.group not in STANDARD_GROUPS for group_map in all_maps)
        > _MAX_STUDY_GROUP_MAPS
    )
    builder = _SectionBuilder(results, contrasts, background, viewable_maps, has_many_maps)
    sections = [
        PageSection(
            get_anchor(name),
            formatting.capitalize_word(split_camel_case(name)),
            builder.build_signal_blocks(name),
        )
        for name in builder.get_contrast_names("signal")
        if name in results.signals or name not in builder.get_error_parts()
    ]
    if "value" not in contrasts:
        sections.insert(
            0, PageSection(get_anchor("value"), "Value", builder.build_either_period_blocks())
        )
    sections.append(PageSection("means", "Mean responses", builder.build_mean_blocks()))
    sections.append(PageSection("coupling", "Coupling", builder.build_coupling_blocks()))
    sections.append(
        PageSection("correlations", "Individual differences", builder.build_correlation_blocks())
    )
    sections.append(
        PageSection(get_anchor(MEDIATOR), "Search for mediators", builder.build_mediator_blocks())
    )
    help_text = (
        "Click or drag to move; the arrow and page keys step a voxel. Effects are rounded for the "
        "page, so take exact values from the NIfTI files in the group directory. A peak's effect "
        "overstates the truth."
    )
    if omitted_count := len(all_maps) - len(viewable_maps):
        help_text += f" The page has no room for {format_count(omitted_count, 'further map')}."
    return [*sections, PageSection("viewer", "Viewer", [Text(help_text), viewer])]


@dataclass(frozen=True)
class _SectionBuilder:
    """Builds each contrast's blocks. If ``has_many_maps``, empty study-group maps are hidden."""

    results: Results
    contrasts: Contrasts
    background: BackgroundImage
    viewable: Collection[StoredGroupMap]
    has_many_maps: bool

    def get_standard_maps(self, contrast: str) -> list[StoredGroupMap]:
        """Return the maps of ``contrast`` for the learner groups and for all participants."""
        return [
            group_map
            for group_map in self.contrasts[contrast]
            if group_map.group in STANDARD_GROUPS
        ]

    def get_contrast_names(self, *kinds: str) -> list[str]:
        """Return the first-level contrasts of these kinds, without slopes across participants."""
        return [
            name
            for name, maps in self.contrasts.items()
            if maps[0].spec.kind in kinds and maps[0].facts.predictor is None
        ]

    def get_error_parts(self) -> list[str]:
        """Return the contrasts whose conjunction is the test of prediction error."""
        maps = self.contrasts.get("predictionError")
        return list(maps[0].spec.conjunction) if maps else []

    def build_secondary_blocks(self, name: str, text: str) -> list[Block]:
        """Build a collapsible block of the main group's map, and of differences with clusters."""
        if not (maps := self.get_standard_maps(name)):
            return self.build_study_group_blocks(name)
        drawn_maps = [
            maps[0],
            *(
                other
                for other in maps
                if other.suprathreshold_count and other.facts.kind == "difference"
            ),
        ]
        blocks = [
            build_whole_brain_chart(drawn_maps, self.background, dpi=100),
            *build_cluster_table(maps, self.viewable),
            *regions.build_region_table(maps),
            *self.build_study_group_blocks(name),
        ]
        panel = [Text(text), *build_collapsible("Maps and regions", blocks)]
        return prepend_heading(formatting.capitalize_word(maps[0].name), panel, get_anchor(name))

    def build_mean_blocks(self) -> list[Block]:
        text = "The average response to this period, against the implicit baseline."
        names = self.get_contrast_names("mean")
        return [block for name in names for block in self.build_secondary_blocks(name, text)]

    def build_either_period_blocks(self) -> list[Block]:
        names = self.get_contrast_names("either_period")
        text = _EITHER_PERIOD_TEXT
        return [block for name in names for block in self.build_secondary_blocks(name, text)]

    def build_signal_blocks(self, name: str) -> list[Block]:
        """Build the section of the signal ``name``, with its controls and component contrasts."""
        blocks = self.build_series_note(name) + self.build_contrast_blocks(name, with_close_up=True)
        design_chart = regions.build_design_chart(self.results, name)
        if name == "value":
            blocks += self.build_either_period_blocks()
            if "valueTime" in self.contrasts:
                return blocks + self.build_time_control_blocks(design_chart)
        blocks += build_collapsible("The design's correlations", design_chart)
        if name == "predictionError":
            blocks.insert(0, Text(describe_prediction_error_test(self.contrasts[name][0])))
            for part in self.get_error_parts():
                if part in self.contrasts:
                    blocks += self.build_secondary_blocks(part, _ERROR_PART_TEXT)
        return blocks

    def build_time_control_blocks(self, design_chart: Sequence[Block]) -> list[Block]:
        """Build the blocks of the value contrast that is adjusted for linear time."""
        maps = self.get_standard_maps("valueTime")
        map_blocks: list[Block] = []
        if maps:
            map_blocks.append(build_whole_brain_chart(maps, self.background))
            map_blocks += build_cluster_table(maps, self.viewable)
        map_blocks += self.build_study_group_blocks("valueTime")
        blocks = [
            Text(_TIME_CONTROL_TEXT),
            *design_chart,
            *regions.build_region_table(maps, "Effects of value with time in the model"),
            *build_collapsible("Maps of value with time in the model", map_blocks),
        ]
        return prepend_heading("Value or time?", blocks, get_anchor("valueTime"))

    def build_series_note(self, contrast: str) -> list[Block]:
        """Explain the average learner's signal, if a map of ``contrast`` uses it."""
        if all(group_map.facts.series == "own" for group_map in self.contrasts[contrast]):
            return []
        text = (
            "The learners' map uses each participant's own signal. A nonlearner's is nearly flat, "
            "so the maps of nonlearners and of everyone use the average learner's signal on each "
            "participant's trials. Learners against nonlearners is a difference in tracking that "
            "signal, not in the strength of neural coding."
        )
        return [Text(text)]

    def build_contrast_blocks(self, name: str, *, with_close_up: bool = False) -> list[Block]:
        """Build the montage, clusters and regional effects of the contrast ``name``."""
        maps = self.get_standard_maps(name)
        if not maps:
            return self.build_study_group_blocks(name)
        return [
            build_whole_brain_chart(maps, self.background),
            *(build_striatum_chart(maps, self.background) if with_close_up else []),
            *build_cluster_table(maps, self.viewable),
            *regions.build_region_chart(maps),
            *regions.build_region_table(maps),
            *self.build_study_group_blocks(name),
        ]

    def build_study_group_blocks(self, contrast: str) -> list[Block]:
        """Build a collapsible block of the maps of the groups of ``[group].by``."""
        maps = [
            group_map
            for group_map in self.contrasts[contrast]
            if group_map.group not in STANDARD_GROUPS
        ]
        if not maps:
            return []
        drawn_maps = maps
        if self.has_many_maps:
            drawn_maps = [group_map for group_map in maps if group_map.suprathreshold_count]
            drawn_maps = drawn_maps[:_MAX_MONTAGE_ROWS]
        batches = batched(drawn_maps, _MAX_MONTAGE_ROWS, strict=False)
        blocks: list[Block] = [
            build_whole_brain_chart(batch, self.background, dpi=100) for batch in batches
        ]
        if len(drawn_maps) < len(maps):
            blocks.append(
                Text(f"Of {len(maps)} maps, up to {_MAX_MONTAGE_ROWS} with clusters are drawn.")
            )
        blocks += build_cluster_table(maps, self.viewable)
        blocks += regions.build_region_chart(maps) + regions.build_region_table(maps)
        return build_collapsible(f"Groups by {self.results.settings.group.by}", blocks)

    def build_coupling_blocks(self) -> list[Block]:
        """Build the blocks of the PPI and covariance contrasts, and of the seed correlations."""
        blocks: list[Block] = []
        connectivity = self.results.settings.connectivity
        signal = split_camel_case(connectivity.signal if connectivity else "value")
        for name in self.get_contrast_names("ppi"):
            if not blocks:
                text = f"Positive effects are coupling with the seed that grows with {signal}."
                blocks += [Text(f"These are psychophysiological interactions (PPI). {text}")]
                blocks += self.build_series_note(name)
            main_map = self.contrasts[name][0]
            contrast_blocks = self.build_contrast_blocks(name)
            if main_map.spec.seed != "seed":
                contrast_blocks = build_collapsible("Maps and regions", contrast_blocks)
            blocks += prepend_heading(
                formatting.capitalize_word(main_map.name), contrast_blocks, get_anchor(name)
            )
        for name in self.get_contrast_names("covariance"):
            blocks += self.build_secondary_blocks(name, _COVARIANCE_TEXT)
        return blocks + prepend_heading(
            "Correlation between seeds", _build_seed_correlation_blocks(self.results)
        )

    def build_mediator_blocks(self) -> list[Block]:
        if not (maps := self.contrasts.get(MEDIATOR)):
            return []
        text = Text("Each voxel is tried as the mediator, and must pass on both paths, a and b.")
        return [
            text,
            build_whole_brain_chart(maps, self.background),
            *build_cluster_table(maps, self.viewable),
        ]

    def build_correlation_blocks(self) -> list[Block]:
        """Build a collapsible block for each regression across participants."""
        blocks = []
        for maps in self.contrasts.values():
            if maps[0].facts.predictor is None:
                continue
            summary = "; ".join(
                f"{group_map.result_label} in {group_map.group_label}" for group_map in maps
            )
            map_blocks = [
                build_whole_brain_chart(maps, self.background, dpi=100),
                *build_cluster_table(maps, self.viewable),
                *regions.build_region_table(maps),
            ]
            title = f"{formatting.capitalize_word(maps[0].name)}: {summary}"
            blocks += build_collapsible(title, map_blocks)
        return blocks


def _build_seed_correlation_blocks(results: Results) -> list[Block]:
    tests = results.get_table("seed_halves")
    if tests.empty:
        return []
    seed, other = tests[["seed", "other"]].iloc[0]
    correlations = results.get_table("seed_correlations", seed=seed, other=other).set_index(
        "participant_id"
    )
    title = formatting.capitalize_word(
        f"{get_seed_label(results, seed)} with {get_seed_label(results, other)}"
    )
    label = "correlation of trial responses (r)"
    chart = build_halves_chart(
        "halves-seeds", title, label, correlations[["first", "second"]], results
    )
    frame = tests.assign(
        group=tests["group"].map(formatting.format_group_name).map(formatting.capitalize_word),
        seed=tests["seed"] + " with " + tests["other"],
        change=formatting.format_intervals(tests, "change"),
    )
    headers = {
        "group": "Group", "seed": "Seeds", "n": "n", "first": "r, first half",
        "second": "r, second half", "change": "Change in Fisher's z [95% CI]",
        "p": "p, uncorrected",
    }  # fmt: skip
    return chart + build_table("", frame, headers, source="group/seed_halves.tsv")
