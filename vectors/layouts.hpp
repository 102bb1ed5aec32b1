// Other orders in which a kernel may want its buffers, such as GPTQ's packing. Vector files always
// hold rows. docs/layouts.md describes each, and layouts/table.cpp lists them.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

struct Arrangement;

/// What a text such as "aiter-shuffle+aiter-scales" does to the buffers of a problem. No layout
/// moves `a`, so `lda` keeps its meaning.
class Layout {
 public:
  /// An empty text means "rows", which moves nothing.
  explicit Layout(std::string_view text);

  /// The same for every text that means this layout.
  std::string name() const;
  /// Fails unless it suits the problem's formats. The functions below expect that it does.
  void check_formats(const Problem& problem) const;
  /// What N and K must be multiples of, those of the formats included.
  Shape multiples(const Problem& problem) const;

  bool moves(Operand operand) const { return step_for(operand) != nullptr; }
  /// Of the buffer that a kernel gets. It may be one that files lack, such as a default w_ref.
  ArraySpec spec(const Problem& problem, Operand operand) const;
  /// The bytes of an operand that it moves.
  Bytes arrange(const Operands& operands, Operand operand) const;
  /// The kernel's `ldw`, with dense rows.
  std::int64_t ldw(const Problem& problem) const;

 private:
  struct Step {
    const Arrangement* arrangement;
    Side side;
  };

  void add(const Arrangement& arrangement, Side side);
  const Step* step_for(Operand operand) const;

  std::vector<Step> steps_;
};

}  // namespace gemmgate
