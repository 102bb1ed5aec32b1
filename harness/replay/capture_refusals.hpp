// Remembers where a launcher could not be captured in a graph. Each refusal costs a new process, so
// the same path is not tried again. Its other paths may well be captured, and are.
#pragma once

#include <bitset>
#include <map>
#include <optional>

#include "harness/subject.hpp"

namespace gemmgate {

class CaptureRefusals {
 public:
  /// What tells one way through a launcher from another.
  struct Route {
    int path = 0;                       ///< 0: not known
    std::vector<std::string> launched;  ///< empty on a GPU
    Shape shape;
  };

  void add(const Route& route, const std::string& reason);
  /// Why this route should not be tried, if it should not. Where the path is not known, a shape is
  /// tried if its M, N or K lies between two powers of two where none has been refused yet.
  std::optional<std::string> reason_against(const Route& route) const;

 private:
  struct Refusal {
    std::string reason;
    std::array<std::bitset<64>, kAxes.size()> octaves;  ///< of the refused sizes, for each axis
  };

  std::map<std::pair<int, std::vector<std::string>>, Refusal> refusals_;
};

}  // namespace gemmgate
