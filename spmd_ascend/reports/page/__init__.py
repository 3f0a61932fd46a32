"""The HTML page, and the same views in a notebook.

Each module turns one subject into plain data for its template. The templates escape all text, and the page has no
script, so nothing that a program holds or prints can act in it.
"""
