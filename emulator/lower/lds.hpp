#pragma once

#include "emulator/lower/ir.hpp"

namespace hipemu::lower {

/// The address of the running block's LDS, as a pointer of that address space.
Value* lds_base(Builder& builder);

}  // namespace hipemu::lower
