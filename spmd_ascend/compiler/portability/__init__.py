"""Warnings for code that runs here, and would not build or work on the chosen chip. `rules.py` lists the rules."""
