// min and max of integers. Clang's own headers have the rest of the device's maths.
#pragma once

#include <hipemu/common.h>

#include <cmath>
#include <type_traits>

// Without these, clang's overloads would turn integers of mixed types into doubles.
#define HIPEMU_EXTREMES(Result, Left, Right)                                      \
  HIPEMU_DEVICE Result(min)(Left left, Right right) {                             \
    return static_cast<Result>(right) < static_cast<Result>(left) ? right : left; \
  }                                                                               \
  HIPEMU_DEVICE Result(max)(Left left, Right right) {                             \
    return static_cast<Result>(right) > static_cast<Result>(left) ? right : left; \
  }
#define HIPEMU_MIXED_SIGNS(Signed)                          \
  HIPEMU_EXTREMES(unsigned Signed, unsigned Signed, Signed) \
  HIPEMU_EXTREMES(unsigned Signed, Signed, unsigned Signed)
HIPEMU_MIXED_SIGNS(int)
HIPEMU_MIXED_SIGNS(long)
HIPEMU_MIXED_SIGNS(long long)
#undef HIPEMU_MIXED_SIGNS
#undef HIPEMU_EXTREMES

// Being less specialized than std::min, these give way to it after `using namespace std`.
#define HIPEMU_HOST_EXTREME(name, real_function, comparison)                    \
  template <class Left, class Right, class Common = decltype(Left() + Right()), \
            std::enable_if_t<std::is_scalar_v<Common>, int> = 0>                \
  inline Common(name)(Left left, Right right) {                                 \
    const auto first = static_cast<Common>(left);                               \
    const auto second = static_cast<Common>(right);                             \
    if constexpr (std::is_floating_point_v<Common>) {                           \
      return static_cast<Common>(real_function(first, second));                 \
    } else {                                                                    \
      return second comparison first ? second : first;                          \
    }                                                                           \
  }
HIPEMU_HOST_EXTREME(min, __builtin_fmin, <)
HIPEMU_HOST_EXTREME(max, __builtin_fmax, >)
#undef HIPEMU_HOST_EXTREME
