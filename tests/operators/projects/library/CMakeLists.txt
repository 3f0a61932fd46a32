project(library)
