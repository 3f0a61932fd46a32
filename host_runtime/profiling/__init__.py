"""Counts and the timeline of `spmd-ascend profile`. The native half is workers/native/profiler."""
