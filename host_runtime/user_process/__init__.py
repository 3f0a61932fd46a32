"""Runs a C++ program's main() in a process of its own, and answers its aclrt calls."""
