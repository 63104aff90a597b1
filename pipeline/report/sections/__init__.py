"""One module for each section of a report. Each builds page blocks from the results."""
