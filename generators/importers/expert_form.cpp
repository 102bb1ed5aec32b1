#include "generators/importers/expert_form.hpp"

#include "base/error.hpp"
#include "generators/routings.hpp"

namespace gemmgate {

std::string ExpertRole::describe() const {
  const auto text = [](std::int64_t number) { return number > 0 ? std::to_string(number) : "?"; };
  return strfmt("{}, top-k {}", text(count), text(top_k));
}

Experts choose_form(const ExpertRole& role, const FormOptions& options,
                    std::vector<std::string>& notes) {
  Experts experts{.count = role.count};
  if (options.segments) {
    if (options.top_k > 0 || !options.slots.empty())
      fail("segments have no slots, so --segments goes with neither --top-k nor --slots");
    return experts;
  }
  check_enough_experts(role.count, options.top_k);
  if (options.top_k == 0 && role.top_k == 0)
    fail("no config gives the model's top-k; add --top-k, or --segments for rows sorted by expert");
  experts.top_k = options.top_k > 0 ? options.top_k : std::min(role.top_k, role.count);
  if (options.top_k == 0 && experts.top_k < role.top_k) {
    const std::string note = strfmt("the model's top-k of {} is cut to the {}", role.top_k,
                                    counted(role.count, "expert"));
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
  experts.weighted = true;
  experts.slot_inputs = role.is_down;
  set_slot_flags(experts, options.slots);
  return experts;
}

}  // namespace gemmgate
