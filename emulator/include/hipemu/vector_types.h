// uint4, float2 and their kin, with HIP's sizes, constructors and element-wise operators.
#pragma once

#include <hipemu/common.h>

#include <type_traits>

namespace hipemu {

template <class Element, unsigned kCount>
struct Components;
template <class Element>
struct Components<Element, 1> {
  Element x;
};
template <class Element>
struct alignas(2 * sizeof(Element)) Components<Element, 2> {
  Element x, y;
};
template <class Element>
struct Components<Element, 3> {
  Element x, y, z;
};
template <class Element>
struct alignas(4 * sizeof(Element)) Components<Element, 4> {
  Element x, y, z, w;
};

}  // namespace hipemu

template <class Element, unsigned kCount>
struct HIP_vector_type : hipemu::Components<Element, kCount> {
  using value_type = Element;
  using Base = hipemu::Components<Element, kCount>;

  HIP_vector_type() = default;
  template <class First, class... Rest,
            std::enable_if_t<(kCount > 1) && sizeof...(Rest) + 1 == kCount, int> = 0>
  HIPEMU_INLINE constexpr HIP_vector_type(First first, Rest... rest)
      : Base{static_cast<Element>(first), static_cast<Element>(rest)...} {}
  template <class Value, std::enable_if_t<std::is_convertible_v<Value, Element>, int> = 0>
  HIPEMU_INLINE constexpr HIP_vector_type(Value value) : Base{} {
    this->x = static_cast<Element>(value);
    if constexpr (kCount > 1) this->y = this->x;
    if constexpr (kCount > 2) this->z = this->x;
    if constexpr (kCount > 3) this->w = this->x;
  }

  HIPEMU_INLINE Element& operator[](unsigned index) { return ((Element*)this)[index]; }
  HIPEMU_INLINE const Element& operator[](unsigned index) const {
    return ((const Element*)this)[index];
  }

#define HIPEMU_ELEMENTWISE(symbol)                                                     \
  HIPEMU_INLINE HIP_vector_type& operator symbol##=(const HIP_vector_type & other) {   \
    for (unsigned i = 0; i < kCount; ++i) (*this)[i] symbol## = other[i];              \
    return *this;                                                                      \
  }                                                                                    \
  HIPEMU_INLINE friend HIP_vector_type operator symbol(HIP_vector_type left,           \
                                                       const HIP_vector_type& right) { \
    return left symbol## = right;                                                      \
  }
  HIPEMU_ELEMENTWISE(+)
  HIPEMU_ELEMENTWISE(-)
  HIPEMU_ELEMENTWISE(*)
  HIPEMU_ELEMENTWISE(/)
  HIPEMU_ELEMENTWISE(%)
  HIPEMU_ELEMENTWISE(&)
  HIPEMU_ELEMENTWISE(|)
  HIPEMU_ELEMENTWISE(^)
  HIPEMU_ELEMENTWISE(<<)
  HIPEMU_ELEMENTWISE(>>)
#undef HIPEMU_ELEMENTWISE

  HIPEMU_INLINE HIP_vector_type operator-() const { return *this * HIP_vector_type(-1); }
  HIPEMU_INLINE HIP_vector_type operator~() const { return *this ^ HIP_vector_type(-1); }
  HIPEMU_INLINE friend bool operator==(const HIP_vector_type& left, const HIP_vector_type& right) {
    for (unsigned i = 0; i < kCount; ++i) {
      if (left[i] != right[i]) return false;
    }
    return true;
  }
  HIPEMU_INLINE friend bool operator!=(const HIP_vector_type& left, const HIP_vector_type& right) {
    return !(left == right);
  }
};

#define HIPEMU_VECTOR_TYPES(name, Element)                                                     \
  using name##1 = HIP_vector_type<Element, 1>;                                                 \
  using name##2 = HIP_vector_type<Element, 2>;                                                 \
  using name##3 = HIP_vector_type<Element, 3>;                                                 \
  using name##4 = HIP_vector_type<Element, 4>;                                                 \
  HIPEMU_INLINE constexpr name##1 make_##name##1(Element x) { return {x}; }                    \
  HIPEMU_INLINE constexpr name##2 make_##name##2(Element x, Element y) { return {x, y}; }      \
  HIPEMU_INLINE constexpr name##3 make_##name##3(Element x, Element y, Element z) {            \
    return {x, y, z};                                                                          \
  }                                                                                            \
  HIPEMU_INLINE constexpr name##4 make_##name##4(Element x, Element y, Element z, Element w) { \
    return {x, y, z, w};                                                                       \
  }
// A GPU's char is signed on every host.
HIPEMU_VECTOR_TYPES(char, signed char)
HIPEMU_VECTOR_TYPES(uchar, unsigned char)
HIPEMU_VECTOR_TYPES(short, short)
HIPEMU_VECTOR_TYPES(ushort, unsigned short)
HIPEMU_VECTOR_TYPES(int, int)
HIPEMU_VECTOR_TYPES(uint, unsigned)
HIPEMU_VECTOR_TYPES(long, long)
HIPEMU_VECTOR_TYPES(ulong, unsigned long)
HIPEMU_VECTOR_TYPES(longlong, long long)
HIPEMU_VECTOR_TYPES(ulonglong, unsigned long long)
HIPEMU_VECTOR_TYPES(float, float)
HIPEMU_VECTOR_TYPES(double, double)
#undef HIPEMU_VECTOR_TYPES

using uchar = unsigned char;
