"""Turning dark frames into bright ones. Nothing here imports PyAV, and torch only where it is needed.

A frame goes one way. The `planner` follows the `scene`, asks the `analyser` now and then, and smooths its
answers into a plan. One of the `backends` then restores and relights the pixels.
"""
