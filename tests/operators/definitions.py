"""A definition that needs no build."""

from host_runtime.findings import Location
from spmd_ascend.operators.definition import FORMAT_ND, Attribute, Definition, Parameter, Presence
from spmd_ascend.operators.element_types import BY_NAME

FLOAT32, FLOAT16, INT64 = (BY_NAME[name] for name in ("float32", "float16", "int64"))


def parameter(name, presence=Presence.REQUIRED, types=(FLOAT32, FLOAT16)):
    return Parameter(name, presence, types, (FORMAT_ND,) * len(types))


JOIN = Definition(
    "Join",
    inputs=(
        parameter("xs", Presence.DYNAMIC),
        parameter("bias", Presence.OPTIONAL),
        parameter("axis", types=(INT64, INT64)),
    ),
    outputs=(parameter("y"),),
    attributes=(Attribute("scale", "float"), Attribute("mode", "string", "plain")),
    chips=(),
    location=Location("join.cpp", 1),
)
