"""The HTML reports, drawn from the files of an output directory alone."""
