"""Every aclrt call that is emulated. acl.h, the shim's stubs, Runtime's methods and the API page are made from this.

To add an ordinary call:

1. Add its row to a family, in one of this package's modules.
2. Give the family's owner a method of the same name. It takes the `In` parameters in their order, and
   returns the `Out` ones: one value, or a tuple of several. It raises AclError to fail.
3. Run `python -m spmd_ascend.generate`.

A call that passes something that no `Kind` converts needs hand-written code, and its row says on which sides. New types
and constants go into acl/acl_types.h. Running programs do not import this package.
"""

from __future__ import annotations

from host_runtime.aclrt.table import devices, graphs, host_code, launches, memory, sharing, streams

FAMILIES = [
    family for part in (devices, streams, host_code, memory, launches, graphs, sharing) for family in part.FAMILIES
]
