// Other orders in which a kernel may want the bytes of `w`. Vector files always hold rows.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

struct Layout {
  std::string_view name;
  std::int64_t n_multiple;
  bool (*suits)(const Format&);
  Bytes (*arrange)(const Operands&);
};

extern const Layout kRowLayout;

const Layout& find_layout(std::string_view name);

}  // namespace gemmgate
