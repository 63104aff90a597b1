"""Statistics that the group and mediation stages share."""
