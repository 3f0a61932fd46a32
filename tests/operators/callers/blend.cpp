// Prints the chip and one result of Blend. With -DLOADS, it finds the functions as a framework's plugin does.
#include <dlfcn.h>

#include "aclnn_blend.h"
#include "tensors.h"

#ifdef LOADS
#define FUNCTION(name) reinterpret_cast<decltype(&name)>(dlsym(dlopen("libopapi.so", RTLD_NOW), #name))
#else
#define FUNCTION(name) name
#endif

int main()
{
    aclrtSetDevice(0);
    Ints x({1}), y({0});
    const auto prepare = FUNCTION(aclnnBlendGetWorkspaceSize);
    if (prepare(x.tensor, scalar(1), no_terms(), false, "", array(0), y.tensor, &size, &executor)) return 1;
    FUNCTION(aclnnBlend)(workspace(), size, executor, nullptr);
    y.print(aclrtGetSocName());
}
