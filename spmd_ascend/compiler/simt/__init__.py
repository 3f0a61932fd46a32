"""The passes that run SIMT threads as fibers or as loops."""
