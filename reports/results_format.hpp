// What the writer and the reader of results.json share. docs/files.md describes the file. Fields
// may be added, never changed.
#pragma once

#include "base/error.hpp"
#include "base/hash.hpp"
#include "harness/results/json_types.hpp"
#include "harness/results/run.hpp"

/// An enum is written as its name.
template <gemmgate::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(json& text, Enum value) { text = name_of(value); }
  static void from_json(const json& text, Enum& value) {
    const std::optional<Enum> found = gemmgate::value_named<Enum>(text.get<std::string>());
    if (!found) {
      gemmgate::fail("'{}' is not one of {}", text.get<std::string>(),
                     gemmgate::join(gemmgate::all_names<Enum>()));
    }
    value = *found;
  }
};

namespace gemmgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ErrorMap, cell_rows, cell_columns, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VectorRecord, id, weights, activations, bias,
                                                pattern, hash, shape, exact_bits, seed, repeat_to,
                                                rows_to_cover_k)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownFailure, kernel, vector, m, checks, causes,
                                                reason, expires)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Hazard, id, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Timing, microseconds, spread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchRow, kernel, plugin, shape, rank, timing,
                                                tflops, gigabytes_per_second, note)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Drift, shape, kernel, change)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchResults, rows, drifts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditTiming, shape, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditEntry, kernel, new_kernel, status, allowed,
                                                cases, changed_cases, words, changed_words,
                                                most_ulps, detail, timings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AuditResults, before, entries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, command, id, gemmgate_version, started,
                                                seconds, shard, shards, planned, stopped, subject,
                                                filters, shapes, values_tested_elsewhere,
                                                vector_file, vectors, exact_bits, tolerance,
                                                known_failures, warnings, strict, failed_fast,
                                                surveys)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MutantResult, file, line, column, change, source,
                                                killed, needs_sanitizer, killed_by, reason, cases,
                                                costly_cases, declined_cases, hazard, compared,
                                                caught_usually)

inline constexpr std::string_view kResultsFormat = "gemmgate.results";
inline constexpr int kResultsVersion = 1;

/// The start of a file as gemmgate writes it, up to the checksum's digits.
inline std::string results_file_start() {
  return strfmt("{{\n\"format\": \"{}\",\n\"version\": {},\n\"checksum\": \"", kResultsFormat,
                kResultsVersion);
}

/// `rest` is all that follows the checksum's own line.
inline std::string results_checksum(std::string_view rest) {
  return as_hex(hash_text(trimmed(rest)));
}

/// Pairs each field of a case that is left out while it has its default value with its key.
template <class Result, class Visit>
void for_each_optional_field(Result& result, Visit visit) {
  visit("reason", result.reason);
  visit("skip", result.skip);
  visit("rule", result.rule);
  visit("note", result.note);
  visit("check", result.failure.check);
  visit("first", result.failure.first);
  visit("where", result.failure.where);
  visit("cause", result.failure.cause.id);
  visit("diagnosis", result.failure.cause.text);
  visit("repeat", result.failure.repeat);
  visit("known", result.failure.known);
  visit("zeros_would_pass", result.zeros_would_pass);
  visit("values_excused", result.values_excused);
  visit("launched", result.launched);
  visit("path", result.path);
  visit("hazards", result.hazards);
}

}  // namespace gemmgate
