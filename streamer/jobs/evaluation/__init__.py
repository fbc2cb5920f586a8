"""Runs pictures or a clip through a method, and scores what comes out."""
