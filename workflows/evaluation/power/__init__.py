"""Statistical power of a design, by participant count and run count."""
