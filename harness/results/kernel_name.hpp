#pragma once

#include <string>
#include <string_view>

namespace gemmgate {

/// A kernel's name without the namespaces of its template arguments: "lib::gemm<Tile<64>>".
std::string short_kernel_name(std::string_view name);

}  // namespace gemmgate
