"""The web server: who may ask, what each URL answers, and the page."""
