// Layout and TensorTrait. Shapes, strides and coordinates are nested tuples of integers and of Std::Int constants.
#pragma once
#include "spmd/basic/standard_library.h"
#include "spmd/basic/tensors.h"

namespace spmd::layouts {

template <typename>
constexpr bool is_tuple = false;
template <typename... T>
constexpr bool is_tuple<std::tuple<T...>> = true;

// Arithmetic on two constants gives a constant.
#define SPMD_ARITHMETIC(name, sign)                             \
    template <typename A, typename B>                           \
    constexpr auto name(A a, B b)                               \
    {                                                           \
        if constexpr (std::is_class_v<A> && std::is_class_v<B>) \
            return AscendC::Std::Int<A::value sign B::value>{}; \
        else                                                    \
            return a sign b;                                    \
    }
SPMD_ARITHMETIC(plus, +)
SPMD_ARITHMETIC(times, *)
SPMD_ARITHMETIC(over, /)
SPMD_ARITHMETIC(modulo, %)
#undef SPMD_ARITHMETIC

template <size_t i = 0, typename Shape>
constexpr auto size_of(const Shape& shape)
{
    if constexpr (!is_tuple<Shape>) {
        return shape;
    } else if constexpr (i == std::tuple_size_v<Shape>) {
        return AscendC::Std::Int<1>{};
    } else {
        return times(size_of(std::get<i>(shape)), size_of<i + 1>(shape));
    }
}

// One number for several dimensions runs fastest in the first, and the last takes all that is left of it.
template <size_t i = 0, typename Coord, typename Shape, typename Stride>
constexpr auto index_of(const Coord& coord, const Shape& shape, const Stride& stride)
{
    using std::get;
    if constexpr (!is_tuple<Shape>) {
        return times(coord, stride);
    } else if constexpr (is_tuple<Coord>) {
        static_assert(std::tuple_size_v<Coord> == std::tuple_size_v<Shape>,
                      "a coordinate has one part for each of its shape");
        const auto own = index_of(get<i>(coord), get<i>(shape), get<i>(stride));
        if constexpr (i + 1 == std::tuple_size_v<Shape>)
            return own;
        else
            return plus(own, index_of<i + 1>(coord, shape, stride));
    } else if constexpr (i + 1 == std::tuple_size_v<Shape>) {
        return index_of(coord, get<i>(shape), get<i>(stride));
    } else {
        const auto size = size_of(get<i>(shape));
        return plus(index_of(modulo(coord, size), get<i>(shape), get<i>(stride)),
                    index_of<i + 1>(over(coord, size), shape, stride));
    }
}

}  // namespace spmd::layouts

namespace AscendC {

#define SPMD_TUPLE(Name)                               \
    template <typename... T>                           \
    using Name = Std::tuple<T...>;                     \
    template <typename... T>                           \
    constexpr Name<T...> Make##Name(const T&... parts) \
    {                                                  \
        return Name<T...>(parts...);                   \
    }
SPMD_TUPLE(Shape)
SPMD_TUPLE(Stride)
SPMD_TUPLE(Coord)
#undef SPMD_TUPLE

template <typename Sizes, typename Steps>
class Layout {
public:
    constexpr Layout(const Sizes& shape = {}, const Steps& stride = {}) : shape(shape), stride(stride) {}
    constexpr Layout& layout() { return *this; }
    constexpr const Layout& layout() const { return *this; }
    constexpr Sizes& GetShape() { return shape; }
    constexpr const Sizes& GetShape() const { return shape; }
    constexpr Steps& GetStride() { return stride; }
    constexpr const Steps& GetStride() const { return stride; }

    template <typename Place>
    constexpr auto operator()(const Place& coord) const
    {
        return spmd::layouts::index_of(coord, shape, stride);
    }

private:
    Sizes shape;
    Steps stride;
};

template <typename Sizes, typename Steps>
constexpr Layout<Sizes, Steps> MakeLayout(const Sizes& shape, const Steps& stride)
{
    return {shape, stride};
}

template <typename Place, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const Place& coord, const Layout<Sizes, Steps>& layout)
{
    return layout(coord);
}

template <typename Place, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const Place& coord, const Sizes& shape, const Steps& stride)
{
    return spmd::layouts::index_of(coord, shape, stride);
}

template <typename T, TPosition position = TPosition::GM, typename LayoutType = Layout<Shape<>, Stride<>>>
class TensorTrait {
public:
    using LiteType = T;
    using LiteLayoutType = LayoutType;
    static constexpr TPosition tPos = position;

    constexpr TensorTrait(const LayoutType& layout = {}) : layout(layout) {}
    constexpr LayoutType& GetLayout() { return layout; }
    constexpr const LayoutType& GetLayout() const { return layout; }
    constexpr void SetLayout(const LayoutType& other) { layout = other; }
    constexpr const auto& GetShape() const { return layout.GetShape(); }
    constexpr const auto& GetStride() const { return layout.GetStride(); }

    // How many elements a tensor of this type takes. Strides of 0 stand for dense ones.
    static constexpr uint32_t spmd_extent()
    {
        constexpr LayoutType constant;
        constexpr uint32_t size = spmd::layouts::size_of(constant.GetShape());
        static_assert(size > 0, "only a layout of Std::Int constants gives a tensor its size");
        constexpr uint32_t reach = constant(size - 1) + 1;
        return reach > size ? reach : size;
    }

private:
    LayoutType layout;
};

template <typename T, TPosition position, typename LayoutType>
constexpr TensorTrait<T, position, LayoutType> MakeTensorTrait(const LayoutType& layout)
{
    return layout;
}

template <typename T>
struct is_layout : std::false_type {};
template <typename T>
struct is_layout<const T> : is_layout<T> {};
template <typename Sizes, typename Steps>
struct is_layout<Layout<Sizes, Steps>> : std::true_type {};

template <typename T>
struct is_tensorTrait : std::false_type {};
template <typename T>
struct is_tensorTrait<const T> : is_tensorTrait<T> {};
template <typename T, TPosition position, typename LayoutType>
struct is_tensorTrait<TensorTrait<T, position, LayoutType>> : std::true_type {};

}  // namespace AscendC
