"""Convert population activity to the images and confounds of a scanning session."""
