// The sanitizer's calls are added after optimization, by when a load whose value goes nowhere has
// been deleted. Making every load volatile would keep them, but would also keep a kernel's
// accumulators out of registers. So only loads from LDS, or through pointer arithmetic, are pinned.
// A line that this does not recognize is left as it is, and is still checked if it survives.
#include <unordered_map>

#include "emulator/rewrite/module.hpp"
#include "emulator/rewrite/rewrite.hpp"

namespace hipemu {
namespace {

enum class Origin {
  kOther,
  kPointer,     // A pointer variable's value. It may well be a reference to a local variable.
  kBuffer,      // Such a pointer plus a variable, or the address of LDS.
  kHoldsBuffer  // A local variable to which a kBuffer was assigned.
};

constexpr std::size_t kNone = std::string_view::npos;

// The first "%name" at or after `from`.
std::string_view value_at(std::string_view line, std::size_t from) {
  const std::size_t begin = line.find('%', from);
  return begin == kNone ? "" : line.substr(begin, line.find_first_of(", )", begin) - begin);
}

class Function {
 public:
  /// Follows one instruction, and returns it as it should be.
  std::string follow(std::string_view line) {
    const std::string_view result = value_at(line, 0);
    const std::size_t operand = line.rfind(", ptr ");
    const std::string_view address = operand != kNone ? value_at(line, operand) : "";
    const Origin origin = origin_of(address);
    std::string text(line);
    if (const std::size_t load = line.find(" = load "); load != kNone) {
      const bool is_plain = line.find(" volatile ") == kNone && line.find(" atomic ") == kNone;
      if (origin == Origin::kBuffer && is_plain) text.insert(load + 8, "volatile ");
      origins_[result] = origin == Origin::kHoldsBuffer ? Origin::kBuffer : Origin::kPointer;
    } else if (line.find(" = getelementptr ") != kNone && origin != Origin::kOther) {
      const std::size_t index = line.find(", i", operand + 1);
      const bool moves = index != kNone && line.substr(line.find(' ', index + 2)).starts_with(" %");
      origins_[result] = moves ? Origin::kBuffer : origin;
    } else if (line.find("@llvm.threadlocal.address") != kNone) {
      origins_[result] = Origin::kBuffer;
    } else if (line.starts_with("  store ptr %") && origin == Origin::kOther) {
      if (origin_of(result) == Origin::kBuffer) origins_[address] = Origin::kHoldsBuffer;
    } else if (line.find("@llvm.memcpy.") != kNone && origin == Origin::kBuffer) {
      const std::size_t is_volatile = text.find("i1 false)");
      if (is_volatile != kNone) text.replace(is_volatile, 8, "i1 true");
    }
    return text;
  }

 private:
  Origin origin_of(std::string_view value) const {
    const auto found = origins_.find(value);
    return value.empty() || found == origins_.end() ? Origin::kOther : found->second;
  }

  std::unordered_map<std::string_view, Origin> origins_;
};

}  // namespace

std::string pin_loads(std::string_view module) {
  std::string result;
  Function function;
  while (!module.empty()) {
    const std::string_view line = take_line(module);
    if (line.starts_with("define ")) function = {};
    result.append(line.starts_with("  ") ? function.follow(line) : line).push_back('\n');
  }
  return result;
}

}  // namespace hipemu
