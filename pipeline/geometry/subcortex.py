"""The HCPEx labels that stand for each of AAL3's subcortical nuclei.

AAL3 was drawn on the Colin27 brain, and its nuclei lie 2 to 6 mm from those of the MNI152
templates. HCPEx was drawn on MNI152NLin2009cAsym.
"""

SUBCORTICAL_BOX = ((-45.0, -45.0, -35.0), (45.0, 35.0, 35.0))
"""Opposite corners, in MNI millimetres, of a box that holds the nuclei of both atlases."""

HCPEX_NUCLEI: dict[str, tuple[str, ...]] = {
    "Caudate": ("Caudate",),
    "Putamen": ("Putamen",),
    "N_Acc": ("Nucleus_Accumbens",),
    "Pallidum": ("Globus_pallidus_externalis", "Globus_pallidus_internalis"),
    "Amygdala": ("Amygdala",),
    "SN_pc": ("Substantia_nigra_pars_compacta",),
    "SN_pr": ("Substantia_nigra_pars_reticulata",),
    "VTA": ("Ventral_tegmenta_area",),
    "Thal_AV": ("Thal_AnteroventralNucleus",),
    "Thal_LP": ("Thal_Lateral_Posterior", "Thal_Laterodorsal"),
    "Thal_VA": ("Thal_Ventral_Anterior",),
    "Thal_VL": ("Thal_Ventral_Lateral_Anterior", "Thal_Ventral_Lateral_Posterior"),
    "Thal_VPL": ("Thal_Ventral_posterolateral",),
    "Thal_IL": (
        "Thal_Central_medial",
        "Thal_Central_lateral",
        "Thal_Centralmedian",
        "Thal_Parafascicular",
    ),
    "Thal_Re": ("Thal_Reuniens",),
    "Thal_MDm": ("Thal_Mediodorsomedial_magnocellular",),
    "Thal_MDl": ("Thal_Mediodorsolateral_parvocellular",),
    "Thal_LGN": ("Thal_Lateral_Geniculate",),
    "Thal_MGN": ("Thal_Medial_Geniculate", "Thal_Limitans_Suprageniculate"),
    "Thal_PuI": ("Thal_Pulvinar_inferior",),
    "Thal_PuM": ("Thal_Pulvinar_medial",),
    "Thal_PuA": ("Thal_Pulvinar_anterior",),
    "Thal_PuL": ("Thal_Pulvinar_lateral",),
}
"""AAL3 label to HCPEx labels, both without the hemisphere suffix."""
