// Most faults misread one side: its codes, its scales, its zero points. A hypothesis about such a
// fault is a change to a DecodedLine, and so it holds for either side of any format.
#pragma once

#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {

using Sides = std::vector<Side>;
/// Turns a line of the sample into what the kernel takes it for.
using Misreading = std::function<void(const Sample&, DecodedLine&)>;

/// The output of a kernel that misreads these sides, and does all else rightly.
Prediction misreading(Sides sides, Misreading misread);

/// The same for a kernel that takes change(code) for each code.
template <class Change>
Prediction misreading_codes(Sides sides, Change change) {
  return misreading(std::move(sides), [=](const Sample&, DecodedLine& line) {
    for (float& code : line.codes) code = change(*line.format->element, code);
  });
}

/// The same for one that takes change(number) for this number of each group.
template <class Change>
Prediction misreading_groups(Sides sides, double Scaling::* number, Change change) {
  return misreading(std::move(sides), [=](const Sample&, DecodedLine& line) {
    for (Scaling& group : line.groups) group.*number = change(group.*number);
  });
}

/// Each side whose format has a trait, and then both together if both have it.
std::vector<Sides> sides_with(const Problem& problem,
                              const std::function<bool(const Format&)>& has);

inline bool has_scales(const Format& format) { return format.scale != nullptr; }
inline bool has_one_scale(const Format& format) {
  return has_scales(format) && !format.is_grouped() && format.scales_span_rows();
}
/// Whether it has something that a kernel may apply to the sum once that is complete.
inline bool has_late_factor(const Format& format) {
  return format.has_global || (has_scales(format) && format.scales_whole_sum());
}
/// That factor, of these sides.
inline double factor_of(const Sample& sample, const Sides& sides) {
  return sides.size() > 1 ? sample.factor() : sample.line(sides[0]).factor;
}
inline bool has_nibbles(const Problem& problem) {
  return problem.weights->element->bits == 4 || problem.activations->element->bits == 4;
}
/// Whether a row's codes can be told from its results, as those bring scales or a bias along.
inline bool has_more_than_codes(const Problem& problem, Side side) {
  return has_scales(problem.format(side)) || (side == Side::kW && problem.bias != nullptr);
}

/// What a cause calls one side and its parts.
struct SideWords {
  std::string_view values;  ///< "the weights"
  std::string_view owner;   ///< "weight", as in "the weight scale"
  std::string_view row;     ///< "column"
  char letter;              ///< 'n'
};
SideWords words_of(const Problem& problem, Side side);
/// "the activations", "the weights" or "both operands".
std::string_view values_of(const Sides& sides);

}  // namespace gemmgate
