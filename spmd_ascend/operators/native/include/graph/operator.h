// An operator as the graph engine shows it to the functions that SetCheckSupport and its like name.
// Only the graph engine calls those, so they have just to compile.
#pragma once
#include "graph/ascend_string.h"
#include "graph/error_codes.h"
#include "tiling/shapes.h"

namespace ge {

class TensorDesc {
public:
    DataType GetDataType() const { refuse(); }
    Format GetFormat() const { refuse(); }
    Format GetOriginFormat() const { refuse(); }
    Shape GetShape() const { refuse(); }
    Shape GetOriginShape() const { refuse(); }

private:
    friend class Operator;
    [[noreturn]] static void refuse() { spmd::host::refuse_as_not_emulated("ge::Operator"); }
};

class Operator {
public:
    template <class IndexOrName>
    TensorDesc GetInputDesc(const IndexOrName&) const
    {
        TensorDesc::refuse();
    }

    template <class IndexOrName>
    TensorDesc GetOutputDesc(const IndexOrName&) const
    {
        TensorDesc::refuse();
    }

    template <class Value>
    graphStatus GetAttr(const AscendString&, Value&) const
    {
        TensorDesc::refuse();
    }

    TensorDesc GetInputDescByName(const char*) const { TensorDesc::refuse(); }
    TensorDesc GetOutputDescByName(const char*) const { TensorDesc::refuse(); }
    size_t GetInputsSize() const { TensorDesc::refuse(); }
};

}  // namespace ge
