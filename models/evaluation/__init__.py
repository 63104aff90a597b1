"""Model comparison, learner classification, recovery and predictive checks."""
