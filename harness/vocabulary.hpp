// The words in which reports advise. They differ between a plug-in and a Python function.
#pragma once

#include <string>
#include <string_view>

namespace gemmgate {

struct Vocabulary {
  // How the user declares or asks for something.
  std::string_view not_repeatable, batch_invariant, verbose, exact_bits;
  /// The stream that a launch's work belongs on.
  std::string_view stream;
  /// For a launcher's error: the start of the failure's reason, and its cause.
  std::string_view launcher_failed, launcher_error;
  // These go at the end of a sentence, and are empty where there is no such remedy.
  std::string_view remedy_for_no_stream, remedy_for_race, remedy_for_untested;
  // The promises that turn a hazard into a failure, and the option that turns them all.
  std::string_view special_codes, binades, large_offsets, concurrent, empty_batch, strict;
  // The declarations of roundings. spell_declaration() puts a value in place of the {}.
  std::string_view weights, accumulator, rounds_before_bias, code_offset;
};

/// Such as accumulator("bf16"), from Vocabulary::accumulator and bf16.
inline std::string spell_declaration(std::string_view word, std::string_view value) {
  std::string text(word);
  const std::size_t place = text.find("{}");
  return place == std::string::npos ? text : text.replace(place, 2, value);
}

inline constexpr Vocabulary kPluginVocabulary{
    .not_repeatable = "repeatable(false)",
    .batch_invariant = "batch_invariant()",
    .verbose = "--verbose",
    .exact_bits = "--exact-bits ",
    .stream = "call.stream",
    .launcher_failed = "the launcher failed: ",
    .launcher_error = "the plug-in's host code threw, left an error behind, or gave a wrong size",
    .remedy_for_no_stream = "; a launcher that takes no stream needs default_stream()",
    .remedy_for_race = "; --sanitize finds the line",
    .remedy_for_untested = ", or leave it out with --filter",
    .special_codes = "special_codes()",
    .binades = "binades(...)",
    .large_offsets = "large_offsets()",
    .concurrent = "concurrent()",
    .empty_batch = "m_range(0, ...)",
    .strict = "--strict",
    .weights = "weights(\"{}\")",
    .accumulator = "accumulator(\"{}\")",
    .rounds_before_bias = "rounds_before_bias()",
    .code_offset = "code_offset({})"};

}  // namespace gemmgate
