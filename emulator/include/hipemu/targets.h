// The GPUs that the emulator can present.
#pragma once

#include <string_view>

namespace hipemu {

/// GPUs of one family have the same instructions.
enum class Family : unsigned char { kCdna2, kCdna3, kCdna4, kRdna3, kRdna4 };

struct Target {
  std::string_view name;
  Family family;
  unsigned lds_bytes;  ///< The most that one block may use.
  int major, minor;    ///< As hipDeviceProp_t gives them.
  int oldest_clang;

  constexpr bool is_cdna() const { return family <= Family::kCdna4; }
};

/// The first is the default.
inline constexpr Target kTargets[] = {
    {"gfx1201", Family::kRdna4, 65536, 12, 0, 19}, {"gfx1200", Family::kRdna4, 65536, 12, 0, 19},
    {"gfx1100", Family::kRdna3, 65536, 11, 0, 19}, {"gfx1101", Family::kRdna3, 65536, 11, 0, 19},
    {"gfx1102", Family::kRdna3, 65536, 11, 0, 19}, {"gfx1151", Family::kRdna3, 65536, 11, 5, 19},
    {"gfx90a", Family::kCdna2, 65536, 9, 0, 19},   {"gfx942", Family::kCdna3, 65536, 9, 4, 19},
    {"gfx950", Family::kCdna4, 163840, 9, 5, 20}};

/// Null if there is none. A name may end in features, as in gfx942:xnack-.
constexpr const Target* find_target(std::string_view name) {
  name = name.substr(0, name.find(':'));
  if (name == "gfx12-generic") name = "gfx1201";
  if (name == "gfx11-generic") name = "gfx1100";
  for (const Target& target : kTargets) {
    if (target.name == name) return &target;
  }
  return nullptr;
}

}  // namespace hipemu
