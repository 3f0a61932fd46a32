"""Graphs, which the manual calls model running instances: tasks that are recorded once and replayed many times."""
