// Ranges of addresses of which only some pages are mapped. Callers hold the API's lock.
#pragma once

#include <cstddef>

namespace hipemu {

/// Whether one range from reserve() holds all of these bytes.
bool is_reserved(const void* memory, std::size_t bytes = 1);

/// Whether they are all mapped, too.
bool is_mapped(const void* memory, std::size_t bytes);

}  // namespace hipemu
