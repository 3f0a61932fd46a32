"""What `import torch` calls, through the stand-in's entry point."""


def load() -> None:
    pass
