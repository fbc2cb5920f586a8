"""Scoring results. Imported only by `streamer evaluate`."""
