// Stands in for PyTorch's types of element, and for the macros that dispatch on them.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <type_traits>

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_ALWAYS_INLINE __attribute__((always_inline)) inline

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's.
namespace c10 {

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  (void)(text << ... << parts);
  return text.str();
}

namespace codecs {

template <class To, class From>
C10_HOST_DEVICE To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

struct F16 {
  using Code = std::uint16_t;
  static constexpr Code kLargest = 0x7BFF;
  C10_HOST_DEVICE static float decode(Code code) { return __half2float(same_bits<__half>(code)); }
  C10_HOST_DEVICE static Code encode(float value) { return same_bits<Code>(__float2half(value)); }
};

struct Bf16 {
  using Code = std::uint16_t;
  static constexpr Code kLargest = 0x7F7F;
  C10_HOST_DEVICE static float decode(Code code) {
    return same_bits<float>(std::uint32_t{code} << 16);
  }
  C10_HOST_DEVICE static Code encode(float value) {
    const auto bits = same_bits<std::uint32_t>(value);
    return bits << 1 > 0xFF000000 ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
};

/// A value that rounds beyond the largest gets the next code, which is infinity or NaN.
template <int kMantissaBits, int kBias, std::uint8_t kLargestCode>
struct Fp8 {
  using Code = std::uint8_t;
  static constexpr Code kLargest = kLargestCode;
  static constexpr bool kIsFnuz = kLargest == 0x7F;  // -0 is its NaN

  C10_HOST_DEVICE static float decode(Code code) {
    const int magnitude = code & 0x7F, field = magnitude >> kMantissaBits;
    const float sign = code < 0x80 ? 1 : -1;
    if (kIsFnuz ? code == 0x80 : magnitude > kLargest)
      return magnitude == 0x7C ? sign * INFINITY : NAN;
    const int steps = field == 0 ? 0 : field - 1;
    return sign * ldexpf(static_cast<float>(magnitude - (steps << kMantissaBits)),
                         steps + 1 - kBias - kMantissaBits);
  }
  C10_HOST_DEVICE static Code encode(float value) {
    const auto bits = same_bits<std::uint32_t>(value);
    if (bits << 1 > 0xFF000000) return kIsFnuz ? 0x80 : 0x7F;
    const int field = static_cast<int>(bits >> 23 & 0xFF) - 127 + kBias;
    const int steps = field < 1 ? 0 : field - 1;
    const float nearest = rintf(ldexpf(fabsf(value), kMantissaBits + kBias - 1 - steps));
    const int magnitude = fminf(nearest + static_cast<float>(steps << kMantissaBits), kLargest + 1);
    return kIsFnuz && magnitude == 0 ? 0 : magnitude | (bits >> 31 << 7);
  }
};

// These names show in those of kernels.
struct E4m3 : Fp8<3, 7, 0x7E> {};
struct E4m3Fnuz : Fp8<3, 8, 0x7F> {};
struct E5m2 : Fp8<2, 15, 0x7B> {};
struct E5m2Fnuz : Fp8<2, 16, 0x7F> {};

}  // namespace codecs

template <class Codec>
struct Number {
  struct from_bits_t {};
  C10_HOST_DEVICE static constexpr from_bits_t from_bits() { return {}; }
  template <class Value>
  using IfHalf =
      std::enable_if_t<std::is_same_v<Value, __half> && std::is_same_v<Codec, codecs::F16>, int>;

  Number() = default;
  C10_HOST_DEVICE constexpr Number(typename Codec::Code code, from_bits_t) : x(code) {}
  C10_HOST_DEVICE Number(float value) : x(Codec::encode(value)) {}
  template <class Value, IfHalf<Value> = 0>
  C10_HOST_DEVICE Number(Value value) : x(codecs::same_bits<std::uint16_t>(value)) {}
  C10_HOST_DEVICE operator float() const { return Codec::decode(x); }
  template <class Value, IfHalf<Value> = 0>
  C10_HOST_DEVICE operator Value() const {
    return codecs::same_bits<Value>(x);
  }
  C10_HOST_DEVICE Number operator-() const { return -Codec::decode(x); }

  typename Codec::Code x;
};

// As in PyTorch, arithmetic with the same type or an integer is rounded. With a float, it is not.
template <class Codec, class Integer>
using IfInteger = std::enable_if_t<std::is_integral_v<Integer>, Number<Codec>>;
#define GEMMGATE_ARITHMETIC(symbol)                                                              \
  template <class Codec>                                                                         \
  C10_HOST_DEVICE Number<Codec> operator symbol(Number<Codec> left, Number<Codec> right) {       \
    return static_cast<float>(left) symbol static_cast<float>(right);                            \
  }                                                                                              \
  template <class Codec, class Integer>                                                          \
  C10_HOST_DEVICE IfInteger<Codec, Integer> operator symbol(Number<Codec> left, Integer right) { \
    return left symbol Number<Codec>(right);                                                     \
  }                                                                                              \
  template <class Codec, class Integer>                                                          \
  C10_HOST_DEVICE IfInteger<Codec, Integer> operator symbol(Integer left, Number<Codec> right) { \
    return Number<Codec>(left) symbol right;                                                     \
  }                                                                                              \
  template <class Codec, class Other>                                                            \
  C10_HOST_DEVICE Number<Codec>& operator symbol##=(Number<Codec>& left, Other right) {          \
    return left = left symbol Number<Codec>(right);                                              \
  }
GEMMGATE_ARITHMETIC(+)
GEMMGATE_ARITHMETIC(-)
GEMMGATE_ARITHMETIC(*)
GEMMGATE_ARITHMETIC(/)
#undef GEMMGATE_ARITHMETIC

using Half = Number<codecs::F16>;
using BFloat16 = Number<codecs::Bf16>;
using Float8_e4m3fn = Number<codecs::E4m3>;
using Float8_e4m3fnuz = Number<codecs::E4m3Fnuz>;
using Float8_e5m2 = Number<codecs::E5m2>;
using Float8_e5m2fnuz = Number<codecs::E5m2Fnuz>;
struct Float8_e8m0fnu {
  std::uint8_t x;
};
struct Float4_e2m1fn_x2 {
  std::uint8_t val_;
};

// clang-format off
#define GEMMGATE_SCALAR_TYPES(ROW)                                                             \
  ROW(Byte, std::uint8_t) ROW(Char, std::int8_t) ROW(Short, std::int16_t) ROW(Int, int)        \
  ROW(Long, std::int64_t) ROW(UInt16, std::uint16_t) ROW(UInt32, std::uint32_t)                \
  ROW(UInt64, std::uint64_t) ROW(Bool, bool) ROW(Float, float) ROW(Double, double)             \
  ROW(Half, Half) ROW(BFloat16, BFloat16) ROW(Float8_e4m3fn, Float8_e4m3fn)                    \
  ROW(Float8_e4m3fnuz, Float8_e4m3fnuz) ROW(Float8_e5m2, Float8_e5m2)                          \
  ROW(Float8_e5m2fnuz, Float8_e5m2fnuz) ROW(Float8_e8m0fnu, Float8_e8m0fnu)                    \
  ROW(Float4_e2m1fn_x2, Float4_e2m1fn_x2)
// clang-format on

#define GEMMGATE_ROW(name, Type) name,
enum class ScalarType : std::int8_t { GEMMGATE_SCALAR_TYPES(GEMMGATE_ROW) };
#undef GEMMGATE_ROW

template <ScalarType>
struct ScalarTypeToCPPType;
template <class>
struct CppTypeToScalarType;
#define GEMMGATE_ROW(name, Type)                          \
  inline constexpr ScalarType k##name = ScalarType::name; \
  template <>                                             \
  struct ScalarTypeToCPPType<k##name> {                   \
    using type = Type;                                    \
  };                                                      \
  template <>                                             \
  struct CppTypeToScalarType<Type> : std::integral_constant<ScalarType, k##name> {};
GEMMGATE_SCALAR_TYPES(GEMMGATE_ROW)
#undef GEMMGATE_ROW

inline constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt,
                            kInt64 = kLong, kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble,
                            kU8 = kByte, kI8 = kChar, kI32 = kInt, kF16 = kHalf, kF32 = kFloat;

inline const char* toString(ScalarType type) {
#define GEMMGATE_ROW(name, Type) #name,
  constexpr const char* kNames[] = {GEMMGATE_SCALAR_TYPES(GEMMGATE_ROW)};
#undef GEMMGATE_ROW
  return kNames[static_cast<int>(type)];
}
inline std::size_t elementSize(ScalarType type) {
#define GEMMGATE_ROW(name, Type) sizeof(Type),
  constexpr std::size_t kSizes[] = {GEMMGATE_SCALAR_TYPES(GEMMGATE_ROW)};
#undef GEMMGATE_ROW
  return kSizes[static_cast<int>(type)];
}
inline std::ostream& operator<<(std::ostream& out, ScalarType type) {
  return out << toString(type);
}

}  // namespace c10

template <class Codec>
class std::numeric_limits<c10::Number<Codec>> {
  using Number = c10::Number<Codec>;

 public:
  C10_HOST_DEVICE static constexpr Number max() { return {Codec::kLargest, Number::from_bits()}; }
  C10_HOST_DEVICE static constexpr Number lowest() {
    return {Codec::kLargest | 1 << (8 * sizeof(Number) - 1), Number::from_bits()};
  }
};
// NOLINTEND(readability-identifier-naming)

#define TORCH_CHECK(condition, ...)                                                        \
  do {                                                                                     \
    if (!(condition))                                                                      \
      throw ::c10::Error("the check `" #condition "` failed. " + ::c10::str(__VA_ARGS__)); \
  } while (false)
#define STD_TORCH_CHECK TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define TORCH_WARN(...) (std::cerr << ::c10::str(__VA_ARGS__) << "\n")
#define TORCH_CHECK_EQ(left, right) TORCH_CHECK((left) == (right), "")
#define AT_ERROR(...) throw ::c10::Error(::c10::str(__VA_ARGS__))

#define AT_PRIVATE_CASE_TYPE_USING_HINT(kind, name, ...)                           \
  case kind: {                                                                     \
    using name [[maybe_unused]] = typename ::c10::ScalarTypeToCPPType<kind>::type; \
    return __VA_ARGS__();                                                          \
  }
#define AT_DISPATCH_CASE(kind, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(kind, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_SWITCH(kind, name, ...)                     \
  [&] {                                                         \
    switch (const ::c10::ScalarType dispatched = kind) {        \
      __VA_ARGS__                                               \
      default:                                                  \
        AT_ERROR(name, " is not implemented for ", dispatched); \
    }                                                           \
  }()
#define THO_PRIVATE_CASE_TYPE_USING_HINT AT_PRIVATE_CASE_TYPE_USING_HINT
#define THO_DISPATCH_CASE AT_DISPATCH_CASE
#define THO_DISPATCH_SWITCH AT_DISPATCH_SWITCH

#define GEMMGATE_TWO_CASES(first, second, ...) \
  AT_DISPATCH_CASE(first, __VA_ARGS__) AT_DISPATCH_CASE(second, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  GEMMGATE_TWO_CASES(::c10::kDouble, ::c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(kind, name, ...) \
  AT_DISPATCH_SWITCH(kind, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(kind, name, ...) \
  AT_DISPATCH_SWITCH(kind, name, GEMMGATE_TWO_CASES(::c10::kHalf, ::c10::kBFloat16, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(further, kind, name, ...)  \
  AT_DISPATCH_SWITCH(kind, name,                                  \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) \
                         AT_DISPATCH_CASE(further, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  AT_DISPATCH_FLOATING_TYPES_AND(::c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, kind, name, ...) \
  AT_DISPATCH_SWITCH(kind, name,                                        \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)       \
                         GEMMGATE_TWO_CASES(first, second, __VA_ARGS__))
