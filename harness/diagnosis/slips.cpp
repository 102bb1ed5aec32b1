#include "harness/diagnosis/slips.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace gemmgate {

std::vector<Slip> slips_of(char letter, std::int64_t count) {
  using Index = std::int64_t;
  std::vector<Slip> slips;
  const auto add = [&](std::string text, auto index) { slips.push_back({std::move(text), index}); };
  const Index last = count - 1;
  add("0", [](Index) { return 0; });
  add(std::to_string(last), [=](Index) { return last; });
  for (Index step = 1; step < count; step *= 2) {
    for (const Index flipped : {step, 2 * step - 1}) {  // one bit, or a run in reverse order
      const std::string text = strfmt("{} xor {}", letter, flipped);
      add(text, [=](Index i) { return i ^ flipped; });
      add(text, [=](Index i) { return std::min(i ^ flipped, last); });
      add(text, [=](Index i) { return (i ^ flipped) <= last ? i ^ flipped : i; });
    }
    for (const Index shift : {step, -step}) {
      const std::string text = strfmt("{} {} {}", letter, shift > 0 ? '+' : '-', step);
      add(text, [=](Index i) { return i + shift; });
      add(text, [=](Index i) { return std::clamp<Index>(i + shift, 0, last); });
      add(text, [=](Index i) { return (i + shift + count) % count; });
      add(text, [=](Index i) { return i + shift >= 0 && i + shift <= last ? i + shift : i; });
    }
    add(strfmt("{} without bit {}", letter, std::ilogb(step)), [=](Index i) { return i & ~step; });
    if (step == 1) continue;
    add(strfmt("{} mod {}", letter, step), [=](Index i) { return i % step; });
    add(strfmt("{} rounded down to a multiple of {}", letter, step),
        [=](Index i) { return i - i % step; });
    add(strfmt("min({}, {})", letter, step - 1), [=](Index i) { return std::min(i, step - 1); });
    if (step <= 4) add(strfmt("{} / {}", letter, step), [=](Index i) { return i / step; });
    if (step <= 4) add(strfmt("{} * {}", letter, step), [=](Index i) { return i * step; });
  }
  // AWQ and ExLlama order the nibbles of a word so, and GGUF those of a block.
  for (Index run = 4; run <= 64 && run <= count; run *= 2) {
    const Index half = run / 2;
    slips.push_back({strfmt("{} in the order 0, 2, ..., 1, 3, ... within each {}", letter, run),
                     [=](Index i) { return i - i % run + i % half * 2 + i % run / half; }, true});
    slips.push_back(
        {strfmt("{} in the order 0, {}, 1, {}, ... within each {}", letter, half, half + 1, run),
         [=](Index i) { return i - i % run + i % 2 * half + i % run / 2; }, true});
  }
  return slips;
}

}  // namespace gemmgate
