"""Reading tables and images, and naming, writing and tracking output files."""
