"""The first level: from one participant's runs to beta series and contrast maps."""
