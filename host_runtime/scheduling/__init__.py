"""Decides which stream goes on, and when none can."""
