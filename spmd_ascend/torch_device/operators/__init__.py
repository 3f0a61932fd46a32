"""torch's own operators on the npu device."""


def register() -> None:
    pass
