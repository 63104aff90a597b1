"""The study file: its schema, reader, writer and presets."""
