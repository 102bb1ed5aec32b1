// The words in which reports advise the author of a Python function.
#pragma once

#include "harness/vocabulary.hpp"

namespace gemmgate {

/// For `gemmgate.check`, where everything is a keyword.
inline constexpr Vocabulary kPythonVocabulary{.not_repeatable = "repeatable=False",
                                              .batch_invariant = "batch_invariant=True",
                                              .verbose = "verbose=True",
                                              .exact_bits = "exact_bits=",
                                              .stream = "the current stream",
                                              .launcher_error = "the call gave no output to judge",
                                              .special_codes = "special_codes=True",
                                              .binades = "binades=",
                                              .large_offsets = "large_offsets=True",
                                              .concurrent = "concurrent=True",
                                              .empty_batch = "m_range=(0, ...)",
                                              .strict = "strict=True",
                                              .weights = "weights=\"{}\"",
                                              .accumulator = "accumulator=\"{}\"",
                                              .rounds_before_bias = "rounds_before_bias=True",
                                              .code_offset = "code_offset={}"};

/// A Python plug-in declares with the same keywords, but its run is steered by the command's flags.
inline constexpr Vocabulary kPythonPluginVocabulary = [] {
  Vocabulary words = kPythonVocabulary;
  words.verbose = kPluginVocabulary.verbose;
  words.exact_bits = kPluginVocabulary.exact_bits;
  words.remedy_for_untested = kPluginVocabulary.remedy_for_untested;
  words.strict = kPluginVocabulary.strict;
  return words;
}();

}  // namespace gemmgate
