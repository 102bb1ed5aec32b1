#include "generators/importers/prefill_file.hpp"

#include "base/error.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kMagic = "\x02\xA0\xC7\xE5";

class Cursor {
 public:
  explicit Cursor(std::string_view content) : rest_(content) {}

  std::size_t left() const { return rest_.size(); }
  void require(std::size_t bytes) const {
    if (bytes > rest_.size())
      fail("it is truncated: {} more bytes are needed, and {} are left", bytes, rest_.size());
  }
  void take(void* target, std::size_t bytes) {
    require(bytes);
    rest_.remove_prefix(rest_.copy(static_cast<char*>(target), bytes));
  }
  std::int32_t integer() {
    std::int32_t value = 0;
    take(&value, sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

PrefillCase parse_case(Cursor& cursor) {
  const std::int32_t rate = cursor.integer();
  if (rate != 2 && rate != 3) fail("its trellis rate is {}, not 2 or 3", rate);
  const Problem problem{
      {cursor.integer(), cursor.integer(), cursor.integer()},
      rate == 2 ? &find_weight_format("trellis2") : &find_weight_format("trellis3")};
  check_shape(problem);
  const std::int64_t outputs = problem.shape.m * problem.shape.n;
  cursor.require(problem.operand_bytes() + outputs * sizeof(float));  // before any allocation
  PrefillCase result{allocate_operands(problem), std::vector<float>(outputs)};
  for (const Operand operand : {Operand::kW, Operand::kA, Operand::kAScale}) {
    cursor.take(result.operands[operand].data(), result.operands[operand].size());
  }
  cursor.take(result.expected.data(), outputs * sizeof(float));
  return result;
}

}  // namespace

bool is_prefill_file(std::string_view first_bytes) { return first_bytes.starts_with(kMagic); }

std::vector<PrefillCase> parse_prefill_file(std::string_view content,
                                            const std::string& file_name) {
  if (!is_prefill_file(content)) fail("{} is not a prefill vector file", file_name);
  Cursor cursor(content.substr(kMagic.size()));
  std::vector<PrefillCase> cases;
  std::uint32_t count = 0;
  try {
    count = cursor.integer();
    while (cases.size() < count) cases.push_back(parse_case(cursor));
  } catch (const Error& error) {
    fail("{}, case {} of {}: {}", file_name, cases.size() + 1, count, error.what());
  }
  if (cursor.left() > 0)
    fail("{} is damaged: {} follow its last case", file_name, counted(cursor.left(), "byte"));
  if (cases.empty()) fail("{} holds no cases", file_name);
  return cases;
}

std::string describe_disagreement(const std::vector<float>& stored, const Vector& recomputed) {
  constexpr double kPrecision = 0x1p-20;  // the file is right to about 2^-22
  std::int64_t count = 0;
  std::string first;
  const std::int64_t columns = recomputed.operands.shape.n;
  for (std::int64_t i = 0; i < std::ssize(stored); ++i) {
    const double exact = recomputed.expected[i];
    const bool agrees =
        std::isnan(exact) ? std::isnan(stored[i])
                          : std::abs(stored[i] - exact) <= kPrecision * std::abs(exact) + 0x1p-149;
    if (!agrees && count++ == 0)
      first = strfmt("row {}, column {}, where the file has {} and the exact value is {:.9g}",
                     i / columns, i % columns, stored[i], exact);
  }
  return count == 0 ? ""
                    : strfmt("{} of {} expected values disagree with the file's, first at {}",
                             count, stored.size(), first);
}

}  // namespace gemmgate
