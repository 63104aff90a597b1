"""The second level: from participants' maps to group maps, clusters and regional effects."""
