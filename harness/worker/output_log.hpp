// In the parent: what a plug-in prints, on its way to standard error. A kernel may print without
// end, so both what is kept and what is shown have limits.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace gemmgate::worker {

/// The start and the end of what a worker printed during one request.
struct Printed {
  std::string start, end;
  std::uint64_t bytes = 0;  ///< in all

  void append(std::string_view text);
  /// "; it last printed: ...", to end a message with. Empty if it printed nothing.
  std::string last_line() const;
};

class OutputLog {
 public:
  /// Shows as much as the limits allow. After a crash or a hang, the end is shown in any case.
  void show(const std::string& configuration, const Printed& printed, bool crashed_or_hung);

 private:
  struct Account {
    std::uint64_t shown = 0;
    bool cut_off = false;
  };

  std::map<std::string, Account> accounts_;  ///< one for each configuration
  std::uint64_t shown_ = 0;
};

}  // namespace gemmgate::worker
