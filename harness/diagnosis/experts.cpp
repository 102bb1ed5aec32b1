#include "harness/diagnosis/experts.hpp"

#include <map>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

// Such as "experts 1..2, 5", or "all experts".
std::string describe_numbers(const std::set<std::int64_t>& numbers, std::size_t all,
                             const std::string& noun) {
  if (numbers.size() == all && all > 1) return "all " + noun + "s";
  return strfmt("{}{} {}", noun, numbers.size() == 1 ? "" : "s",
                as_ranges({numbers.begin(), numbers.end()}));
}

std::string name_expert(std::int64_t expert) {
  return expert == kNoExpert ? "remote" : std::to_string(expert);
}

bool has_wrong(const WrongOutput& output, std::int64_t row) {
  const std::vector<bool>& columns = output.judgement.wrong.rows[row];
  return std::find(columns.begin(), columns.end(), true) != columns.end();
}

}  // namespace

std::string describe_output_row(const WrongOutput& output, std::int64_t row) {
  const Experts& experts = output.operands().experts;
  const std::span<const Slot> slots = output.judge.slots_of_row(row);
  std::vector<std::string> names;
  for (const Slot& slot : slots) names.push_back(name_expert(slot.expert));
  std::string whose = names.size() == 1 && slots[0].expert == kNoExpert
                          ? "of another rank"
                          : (names.size() == 1 ? "expert " : "experts ") + join(names);
  if (!experts.is_routed()) return whose;
  const std::int64_t token = row / experts.outputs_per_token();
  return experts.summed ? strfmt("token {}, {}", token, whose)
                        : strfmt("token {}, slot {}, {}", token, slots[0].number, whose);
}

std::string describe_wrong_experts(const WrongOutput& output) {
  const Experts& experts = output.operands().experts;
  std::map<std::int64_t, std::int64_t> rows_of_expert;
  std::set<std::int64_t> wrong, cleared, numbers, places;
  for (std::int64_t row = 0; row < output.rows(); ++row) {
    for (const Slot& slot : output.judge.slots_of_row(row)) {
      if (experts.summed && slot.weight == 0) continue;
      const std::int64_t place = rows_of_expert[slot.expert]++;
      if (!has_wrong(output, row)) {
        cleared.insert(slot.expert);
        continue;
      }
      wrong.insert(slot.expert);
      numbers.insert(slot.number);
      places.insert(place);
    }
  }
  std::vector<std::string> parts;
  if (experts.slots_per_output() > 1) {  // any expert of a wrong token may be to blame
    std::erase_if(wrong, [&](std::int64_t expert) { return cleared.contains(expert); });
    if (wrong.erase(kNoExpert); wrong.empty()) return "every expert has right tokens too";
    return "every token is wrong for " + describe_numbers(wrong, rows_of_expert.size(), "expert");
  }
  if (wrong.erase(kNoExpert) > 0) parts.emplace_back("slots of other ranks");
  rows_of_expert.erase(kNoExpert);
  if (wrong.empty()) return join(parts);
  parts.push_back(describe_numbers(wrong, rows_of_expert.size(), "expert"));
  if (std::ssize(numbers) < experts.top_k) parts.push_back(describe_numbers(numbers, 0, "slot"));
  if (std::ranges::any_of(wrong, [&](std::int64_t expert) { return cleared.contains(expert); }))
    parts.push_back(describe_numbers(places, 0, "row") + " within an expert");
  return join(parts, "; ");
}

Cause find_cause_in_expert(const WrongOutput& output) {
  const Vector& vector = output.judge.vector();
  const Operands& operands = vector.operands;
  Cause unexplained{.text = "no other routing explains the wrong outputs"};
  if (operands.experts.slots_per_output() > 1) return unexplained;

  // A routing weight can be taken out of the outputs again only if it is a power of two.
  std::map<std::int64_t, std::vector<Slot>> slots_of_expert;
  std::map<std::int64_t, std::int64_t> wrong_rows;
  for (std::int64_t row = 0; row < std::min(output.rows(), operands.output_rows()); ++row) {
    const Slot& slot = output.judge.slots_of_row(row).front();
    if (slot.expert == kNoExpert || slot.weight <= 0 || slot.weight != highest_bit(slot.weight))
      continue;
    slots_of_expert[slot.expert].push_back(slot);
    wrong_rows[slot.expert] += has_wrong(output, row) ? 1 : 0;
  }
  if (wrong_rows.empty()) return unexplained;
  const std::int64_t expert =
      std::ranges::max_element(wrong_rows, {}, [](const auto& each) { return each.second; })->first;

  ExpertPart part = part_of_expert(operands, expert, slots_of_expert[expert]);
  Vector dense{vector.info, std::move(part.dense), {}};
  dense.info.problem = dense.operands;
  dense.info.repeat_to = 0;
  std::vector<double> values;
  for (const Slot& slot : part.slots) {
    for (std::int64_t n = 0; n < operands.shape.n; ++n) {
      dense.expected.doubles.push_back(vector.expected_at(slot.output_row, n) / slot.weight);
      values.push_back(output.got(slot.output_row, n) / slot.weight);
    }
  }
  const OutputWords words = round_to_words(*output.claim.output, values);
  const Judge judge(dense);
  const Judgement judgement = judge(words, output.claim);
  if (judgement.passed()) return unexplained;
  Cause cause =
      find_cause({judge, output.kernel, output.claim, words, judgement, output.vocabulary});
  if (cause.is_named()) cause.text = strfmt("in the rows of expert {}, {}", expert, cause.text);
  return cause;
}

}  // namespace gemmgate
