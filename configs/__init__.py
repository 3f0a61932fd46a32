"""The device profiles that ship with the package."""
