// In the parent.
#include "harness/worker/output_log.hpp"

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::uint64_t kMostForConfiguration = 1'000'000;
constexpr std::uint64_t kMostForPlugin = 16'000'000;
constexpr std::size_t kEndBytes = 2000;

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string_view last_bytes(std::string_view text, std::size_t count) {
  return text.substr(text.size() - std::min(text.size(), count));
}

}  // namespace

void Printed::append(std::string_view text) {
  bytes += text.size();
  start += text.substr(0, kMostForConfiguration - start.size());
  end += last_bytes(text, kEndBytes);
  end = std::string(last_bytes(end, kEndBytes));
}

std::string Printed::last_line() const {
  const std::string line = printable(split(trimmed(end), '\n').back());
  return line.empty() ? "" : "; it last printed: " + line.substr(0, 300);
}

void OutputLog::show(const std::string& configuration, const Printed& printed,
                     bool crashed_or_hung) {
  Account& account = accounts_[configuration];
  const std::uint64_t count =
      std::min({printed.bytes, kMostForConfiguration - account.shown, kMostForPlugin - shown_});
  print(std::string_view(printed.start).substr(0, count));
  account.shown += count;
  shown_ += count;
  if (count == printed.bytes) return;

  if (!account.cut_off) {
    account.cut_off = true;
    print(
        strfmt("\ngemmgate: the rest of what {} prints is left out: the limit is {} for a "
               "configuration, and {} in all\n",
               printable(configuration), as_size(kMostForConfiguration), as_size(kMostForPlugin)));
  }
  if (crashed_or_hung) {
    print(strfmt("gemmgate: {} last printed:\n{}\n", printable(configuration),
                 trimmed(last_bytes(printed.end, printed.bytes - count))));
  }
}

}  // namespace gemmgate::worker
