from unittest.mock import MagicMock, Mock

from putamen.models.fitting import hierarchical
from putamen.models.fitting.threads import SAMPLER_THREADS


def test_sample_posterior_obeys_thread_limit(monkeypatch):
    for name in ("nutpie", "build_pymc_model", "Posterior"):
        monkeypatch.setattr(hierarchical, name, Mock())
    with SAMPLER_THREADS.set(3):
        hierarchical.sample_posterior(MagicMock(), seed=0)
    assert hierarchical.nutpie.sample.call_args.kwargs["cores"] == 3
