#include "vectors/experts.hpp"

#include "base/error.hpp"
#include "vectors/routing_layouts.hpp"

namespace gemmgate {

std::int64_t Experts::padded_rows(std::int64_t m) const {
  return layout != nullptr && layout->padded_rows != nullptr ? layout->padded_rows(*this, m) : 0;
}

std::int64_t Experts::gathered_rows(std::int64_t m) const {
  return layout != nullptr && layout->gathered_rows != nullptr ? layout->gathered_rows(*this, m)
                                                               : m;
}

bool Experts::has_form_of(const Experts& other) const {
  return any() == other.any() && is_routed() == other.is_routed() && weighted == other.weighted &&
         summed == other.summed && slot_inputs == other.slot_inputs;
}

std::string Experts::slot_flags() const {
  std::vector<std::string> flags;
  if (is_routed() && !weighted) flags.emplace_back("unweighted");
  if (summed) flags.emplace_back("summed");
  if (slot_inputs) flags.emplace_back("inputs");
  return join(flags, ",");
}

std::string Experts::text() const {
  if (!is_routed()) return strfmt("experts={}", count);
  std::string flags = slot_flags();
  std::ranges::replace(flags, ',', ':');
  return strfmt("experts={}:top={}{}{}", count, top_k, flags.empty() ? "" : ":", flags);
}

std::string Experts::describe_form() const {
  if (!is_routed()) return "experts in segments";
  return strfmt("routed experts {} a routing weight{}{}", weighted ? "with" : "without",
                summed ? ", summed over the slots" : "",
                slot_inputs ? ", with an input for each slot" : "");
}

void set_slot_flags(Experts& experts, std::string_view flags) {
  if (trimmed(flags).empty()) return;
  for (const std::string& text : split(flags, ',')) {
    const std::string flag = normalized(text);
    if (flag == "unweighted") {
      experts.weighted = false;
    } else if (flag == "summed") {
      experts.summed = true;
    } else if (flag == "inputs") {
      experts.slot_inputs = true;
    } else {
      fail("slots are unweighted, summed or inputs, not '{}'", printable(flag));
    }
  }
}

Experts parse_experts(std::string_view text) {
  Experts experts;
  for (const std::string& part : split(text, ':')) {
    const std::int64_t number = parse_integer(part.substr(part.find('=') + 1)).value_or(0);
    if (part.starts_with("experts=")) {
      experts.count = number;
    } else if (part.starts_with("top=")) {
      experts.top_k = number;
      experts.weighted = true;
    } else {
      set_slot_flags(experts, part);
    }
  }
  return experts;
}

void check_experts(const Experts& experts) {
  if (experts.count < 0 || experts.count > kMostExperts)
    fail("there are {} experts, and the limit is {}", experts.count, kMostExperts);
  if (experts.top_k < 0 || experts.top_k > kLargestTopK)
    fail("top-k is {}, and the limit is {}", experts.top_k, kLargestTopK);
  if (experts.is_routed() && !experts.any()) fail("top-k needs a number of experts");
  if (!experts.is_routed() && (experts.weighted || experts.summed || experts.slot_inputs))
    fail("only routed tokens have slots and routing weights, so give them a top-k");
}

}  // namespace gemmgate
