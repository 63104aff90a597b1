"""The compiled loop that runs a model over a participant's decisions."""
