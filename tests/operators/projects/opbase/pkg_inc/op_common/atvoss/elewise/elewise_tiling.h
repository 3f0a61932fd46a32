// Stands in for atvoss, with a pair of specialisations that our clang would find ambiguous.
#pragma once
#include <type_traits>

template <class T>
struct Copy {};

template <class T>
struct IsCopy : std::false_type {};

template <class T>
struct IsCopy<Copy<T>> : std::true_type {};

template <typename T, template <typename, int...> typename Any>
struct IsCopy<Any<T>> : std::false_type {};

int ElewiseTilingKey(bool is_copy);
