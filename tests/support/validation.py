"""A design that is quick to simulate, at the usual noise."""

from putamen.workflows.evaluation.validation.images import SLAB
from putamen.workflows.simulation.designs import StudyDesign

SMALL = StudyDesign(task="bandit", learners=1, trials=50, voxel_size=(5, 5, 5), field_of_view=SLAB)
