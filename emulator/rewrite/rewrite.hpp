// Turns preprocessed HIP into C++ that runs on the emulator.
//
// Working after the preprocessor reaches launches inside headers and macros, and the line markers
// keep diagnostics and findings at the user's own lines: no edit adds or removes a line.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hipemu {

/// With `sanitize`, __shared__ variables are set far apart, so that an overrun hits none of them.
/// Throws std::runtime_error, naming the file and line, for source that it cannot follow.
std::string rewrite(std::string_view preprocessed, bool sanitize);

/// New contents for the user's files that ask __has_builtin about a builtin that the emulator has.
/// The source must be preprocessed again with those in place.
std::map<std::string, std::string> answer_builtin_queries(std::string_view preprocessed);

/// Keeps the optimizer from deleting loads that the sanitizer should see. `module` is the text of
/// clang's unoptimized LLVM IR.
std::string pin_loads(std::string_view module);

/// Shows the sanitizer which volatile accesses in such a module may be to flags. It must come
/// before pin_loads, which makes more loads volatile.
std::string mark_volatile_flags(std::string_view module);

/// Prepares such a module for -fsanitize-coverage, so that it instruments host code and no device
/// code. A function that both call is split in two.
std::string separate_host_code(std::string_view module);

}  // namespace hipemu
