"""Finding and reading a BIDS dataset, tables of choices, and preprocessed scans."""
