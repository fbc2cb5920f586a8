"""The frame, addresses, and all else that sources, sinks and the enhancement share."""
