"""Clang, the linker, the build cache, and the emulator's own native libraries."""
