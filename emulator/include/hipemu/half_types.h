// __half and __hip_bfloat16, with their pairs: one implementation over _Float16 and __bf16.
#pragma once

#include <hipemu/common.h>
#include <hipemu/minifloat.h>
#include <hipemu/vector_types.h>

#include <type_traits>

namespace hipemu {

template <class Native>
inline constexpr Minifloat kFormatOf = std::is_same_v<Native, __bf16> ? kBfloat16 : kBinary16;

template <class Value>
inline constexpr bool kIsNumber =
    std::is_arithmetic_v<Value> || std::is_same_v<Value, _Float16> || std::is_same_v<Value, __bf16>;

template <class Native>
struct RawHalf {
  union {
    unsigned short x;
    Native data;
  };
};

template <class Native>
struct Half {
  Half() = default;
  template <class Value, std::enable_if_t<kIsNumber<Value>, int> = 0>
  HIPEMU_INLINE constexpr Half(Value value) : data(narrow(value)) {}
  template <class Other>
  HIPEMU_INLINE explicit constexpr Half(Half<Other> other) : Half(static_cast<float>(other)) {}
  HIPEMU_INLINE Half(RawHalf<Native> raw) : data(raw.data) {}

  HIPEMU_INLINE constexpr operator float() const { return static_cast<float>(data); }
  HIPEMU_INLINE operator float() const volatile { return static_cast<float>(data); }
  template <class Value, std::enable_if_t<std::is_same_v<Value, Native>, int> = 0>
  HIPEMU_INLINE constexpr operator Value() const {
    return data;
  }
  HIPEMU_INLINE operator RawHalf<Native>() const { return {bits()}; }
  template <class Value, std::enable_if_t<std::is_convertible_v<Value, Half>, int> = 0>
  HIPEMU_INLINE Half& operator=(const Value& value) {
    data = Half(value).data;
    return *this;
  }
  template <class Value, std::enable_if_t<std::is_convertible_v<Value, Half>, int> = 0>
  HIPEMU_INLINE void operator=(const Value& value) volatile {
    data = Half(value).data;
  }

  HIPEMU_INLINE unsigned short bits() const { return __builtin_bit_cast(unsigned short, data); }
  HIPEMU_INLINE static Half from_bits(unsigned code) {
    return __builtin_bit_cast(Native, static_cast<unsigned short>(code));
  }

  // Rounding an f32 result again is harmless for these four: f32 has more than twice the bits.
#define HIPEMU_ARITHMETIC(symbol)                                     \
  HIPEMU_INLINE friend Half operator symbol(Half left, Half right) {  \
    return static_cast<float>(left) symbol static_cast<float>(right); \
  }                                                                   \
  HIPEMU_INLINE Half& operator symbol##=(Half other) { return *this = *this symbol other; }
  HIPEMU_ARITHMETIC(+)
  HIPEMU_ARITHMETIC(-)
  HIPEMU_ARITHMETIC(*)
  HIPEMU_ARITHMETIC(/)
#undef HIPEMU_ARITHMETIC
  HIPEMU_INLINE Half operator-() const { return from_bits(bits() ^ 0x8000); }

  union {
    Native data;
    Native __x;
  };

 private:
  // Through a type that holds the value exactly, so that there is one rounding.
  template <class Value>
  HIPEMU_INLINE static constexpr Native narrow(Value value) {
    if constexpr (std::is_same_v<Value, Native>) return value;
    using Wide = std::conditional_t<std::is_integral_v<Value> || sizeof(Value) >= 8, double, float>;
    return static_cast<Native>(static_cast<Wide>(value));
  }
};

template <class Native>
struct RawHalfPair {
  using Part = std::conditional_t<std::is_same_v<Native, __bf16>, unsigned short, RawHalf<Native>>;
  union {
    struct {
      Part x, y;
    };
    Vector<Native, 2> data;
  };
};

template <class Native>
struct alignas(4) HalfPair {
  HalfPair() = default;
  HIPEMU_INLINE constexpr HalfPair(Half<Native> low, Half<Native> high) : x(low), y(high) {}
  HIPEMU_INLINE HalfPair(Vector<Native, 2> both) : data(both) {}
  HIPEMU_INLINE HalfPair(RawHalfPair<Native> raw) : data(raw.data) {}
  HIPEMU_INLINE operator Vector<Native, 2>() const { return data; }
  HIPEMU_INLINE operator RawHalfPair<Native>() const {
    return __builtin_bit_cast(RawHalfPair<Native>, data);
  }

#define HIPEMU_ARITHMETIC(symbol)                                                \
  HIPEMU_INLINE friend HalfPair operator symbol(HalfPair left, HalfPair right) { \
    return {left.x symbol right.x, left.y symbol right.y};                       \
  }                                                                              \
  HIPEMU_INLINE HalfPair& operator symbol##=(HalfPair other) { return *this = *this symbol other; }
  HIPEMU_ARITHMETIC(+)
  HIPEMU_ARITHMETIC(-)
  HIPEMU_ARITHMETIC(*)
  HIPEMU_ARITHMETIC(/)
#undef HIPEMU_ARITHMETIC
  HIPEMU_INLINE HalfPair operator-() const { return {-x, -y}; }
  HIPEMU_INLINE friend bool operator==(HalfPair left, HalfPair right) {
    return left.x == right.x && left.y == right.y;
  }
  HIPEMU_INLINE friend bool operator!=(HalfPair left, HalfPair right) { return !(left == right); }

  union {
    struct {
      Half<Native> x, y;
    };
    Vector<Native, 2> data;
  };
};

/// left * right + sum, for one more rounding. The product is exact. An inexact sum is made odd, so
/// that it cannot pass for a tie.
HIPEMU_INLINE double fused(double left, double right, double sum) {
  const double product = left * right;
  const double total = product + sum;
  const double part = total - product;
  const double error = (product - (total - part)) + (sum - part);
  const auto bits = __builtin_bit_cast(std::uint64_t, total);
  if (!(error < 0 || error > 0) || bits % 2 == 1) return total;
  return __builtin_bit_cast(double, (error > 0) == (total > 0) ? bits + 1 : bits - 1);
}

/// As on a GPU, a NaN gives way to a number, and -0 is less than +0.
HIPEMU_INLINE float extreme(float left, float right, bool larger) {
  if (__builtin_isnan(left) || __builtin_isnan(right)) return __builtin_isnan(left) ? right : left;
  const bool left_is_less = left == right ? __builtin_signbit(left) : left < right;
  return left_is_less == larger ? right : left;
}

}  // namespace hipemu
