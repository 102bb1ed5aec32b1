// Options that mean the same in several commands.
#pragma once

#include "cli/options.hpp"
#include "plugin/builder/builder.hpp"
#include "workflows/gate.hpp"
#include "workflows/installation.hpp"

namespace gemmgate::cli {

inline constexpr std::int64_t kLargestSeed = INT64_MAX - 1;
inline constexpr std::int64_t kMostRanks = 1 << 20;

/// "1,17,32..40"; a range may also be written 32-40.
std::vector<std::int64_t> parse_ranges(const std::string& list);

/// The sources to build, the flags after `--`, --torch and --files.
void add_sources(Options& options, BuildRequest& build);
/// --kernels, for one plug-in.
void add_kernels(Options& options, Path& plugin);
void add_emulated_gpu(Options& options, PluginChoice& plugin);
void add_filter(Options& options, Words& filters);
/// --exact-bits and --tolerance.
void add_demands(Options& options, Demands& demands);
void add_strict(Options& options, Demands& demands);
/// Which cases run, how they are launched and what they must meet: --filter, --vector, --m,
/// --timeout, --require-gpu, the demands and --seed.
void add_replay(Options& options, Selection& selection, PluginChoice& plugin);
void add_shapes(Options& options, std::vector<Shape>& shapes, std::string help);
/// --shape and --rounds.
void add_timing(Options& options, std::vector<Shape>& shapes, int& rounds);

/// For an --m that gives the rows of the vectors to make.
Store row_count(std::int64_t& rows);

}  // namespace gemmgate::cli
