// The text of an assembly statement, taken apart.
#pragma once

#include <map>

#include "emulator/lower/ir.hpp"

namespace hipemu::lower {

/// Such as `buffer_load_dword $0, $1, $2, 0 offen offset:16`, where $0 is the statement's first
/// operand.
struct AssemblyLine {
  StringRef mnemonic;  ///< Without a suffix that only picks an encoding, such as _e64.
  std::vector<StringRef> operands;
  std::map<StringRef, StringRef> modifiers;  ///< `offset:16`, `vmcnt(0)`, or `offen` with no value.
};

/// Leaves out comments and empty lines.
std::vector<AssemblyLine> parse_assembly(StringRef text);

}  // namespace hipemu::lower
