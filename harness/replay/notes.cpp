#include "harness/replay/notes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "harness/replay/placements.hpp"

namespace gemmgate {

void add_note(std::string& note, std::string line) {
  std::ranges::replace(line, '\n', ' ');
  note += (note.empty() ? "" : "\n") + line;
}

void note_untried_promises(const CaseContext& context, std::string& note) {
  const Configuration& kernel = context.kernel;
  const auto untried = [&](std::string_view promise, std::string_view need) {
    add_note(note, strfmt("declares {}, which was not tried: that needs {}", promise, need));
  };
  if (kernel.large_offsets && !can_pad_rows(context))
    untried(context.words().large_offsets, "a declared row stride, for a and c or for w");
  if (kernel.concurrent && kernel.default_stream)
    untried(context.words().concurrent, "a launcher that takes a stream, and no default_stream()");
  if (kernel.concurrent && !context.subject.abilities().overlapping)
    untried(context.words().concurrent, "a device that runs two calls at once");
  if (kernel.weight_stride_multiple > 0 && !can_pad_weights(context))
    untried("weight_strides", "w in plain rows, with no repacker and no other layout");
}

}  // namespace gemmgate
