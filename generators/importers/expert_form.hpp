// The form of a model's grouped GEMM: what the model says, unless the user asks for another.
#pragma once

#include <vector>

#include "vectors/experts.hpp"

namespace gemmgate {

/// A projection that all the experts of a block have. 0 is unknown.
struct ExpertRole {
  std::int64_t count = 0, top_k = 0;
  /// It reads what its own expert computed for the token, so each slot has its own input.
  bool is_down = false;

  /// Such as "128, top-k 4".
  std::string describe() const;
};

struct FormOptions {
  std::int64_t top_k = 0;  ///< 0: the model's
  bool segments = false;
  std::string slots;  ///< as set_slot_flags() takes them

  bool any() const { return top_k > 0 || segments || !slots.empty(); }
};

/// `role.count` is how many experts the vector gets. Adds a note if that cuts the model's top-k.
Experts choose_form(const ExpertRole& role, const FormOptions& options,
                    std::vector<std::string>& notes);

}  // namespace gemmgate
