"""A folder, shared out over a Ray cluster."""
