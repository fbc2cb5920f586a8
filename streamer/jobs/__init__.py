"""Joins sources, the enhancement and sinks: for a file, a folder, a live feed or many."""
