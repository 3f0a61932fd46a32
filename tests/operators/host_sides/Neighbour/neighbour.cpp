// Another operator of a library, which is built with Probe. It has no tiling function.
#include "register/op_def_registry.h"

namespace ops {
struct Neighbour : OpDef {
    explicit Neighbour(const char* name) : OpDef(name) {}
};
OP_ADD(Neighbour);
}  // namespace ops
