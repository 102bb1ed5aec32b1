// What a kernel configuration declares about itself, and what it runs on.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/vocabulary.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {

/// The sizes that a configuration takes along one of M, N and K, and where its edges are.
struct Extent {
  std::int64_t min = 1, max = INT64_MAX, multiple = 1;
  std::int64_t tile = 0;  ///< 0: not declared
  std::vector<std::int64_t> switches;

  bool accepts(std::int64_t size) const {
    return size >= min && size <= max && size % multiple == 0;
  }
  /// The nearest accepted size on that side of `size`, or 0 if there is none.
  std::int64_t at_most(std::int64_t size) const;
  std::int64_t at_least(std::int64_t size) const;
  /// at_least(size), or the largest accepted size if there is none.
  std::int64_t nearest(std::int64_t size) const;
  /// Why `size` is not accepted, such as "K = 96 is not a multiple of 128".
  std::string objection(char letter, std::int64_t size) const;
};

struct Configuration {
  std::string name;
  std::string weights = "e4m3", activations, layout, output, accumulator = "f32";
  Extent m, n, k;
  std::int64_t splits = 1;
  std::int64_t stride_multiple = 0;  ///< 0: dense rows only
  bool repeatable = true;
  bool batch_invariant = false;
  double tolerance = 0;
  std::vector<std::string> environment;
  bool has_scratch = false;
  std::uint64_t repacked = 0;  ///< bit i: it repacks operand i itself
  bool default_stream = false;
  std::int64_t weight_stride_multiple = 0;  ///< in bytes; 0: dense rows only
  std::int64_t alignment = 0;               ///< of each buffer's start, in bytes; 0: not declared
  std::int64_t binades = 0;  ///< how far apart it keeps a column's MXFP4 scales; 0: not declared
  // Without one of these promises, what goes wrong under its condition is only a hazard.
  bool special_codes = false, large_offsets = false, concurrent = false, empty_batch = false;
  std::string bias;  ///< its type; empty: it adds none
  bool rounds_before_bias = false;
  std::int64_t code_offset = 0;  ///< what it adds to each code of the weights, and takes off later
  std::string routing;           ///< the layout of its routing; empty: it has no experts
  std::int64_t routing_tile = 0;
  Extent experts, top_k;
  bool routing_weight = false, sums_slots = false, slot_inputs = false;
  bool expert_parallel = false;  ///< it takes slots whose experts are on other ranks

  bool repacks(Operand operand) const { return (repacked >> static_cast<int>(operand) & 1) != 0; }
  bool accepts(Shape shape) const {
    return m.accepts(shape.m) && n.accepts(shape.n) && k.accepts(shape.k);
  }
  /// Why it does not accept this shape; empty if it does.
  std::string objection(Shape shape) const;
  /// For reports: those that it declares beside its accumulator, such as "code-offset=1024".
  std::vector<std::string> roundings() const;
  /// The same for a vector's experts, which are of its form.
  std::string objection(const Experts& theirs) const;
  /// A GEMM of this shape in its formats, with a few experts if it takes any.
  Problem problem(Shape shape) const;
  /// Those that it takes whose counts come nearest to these.
  Experts experts_near(std::int64_t count, std::int64_t slots) const;
  /// What one call gets of a vector: `rows` tokens, with its routing in the kernel's layout.
  Problem call_problem(const Problem& vector, std::int64_t rows) const;
  /// Whether its weights have a scale for each group of k, and this K fills no more than one.
  bool has_one_group(std::int64_t depth) const;
  bool takes_formats(const Problem& other) const { return problem({}).has_formats_of(other); }
};

/// One of M, N and K.
using Axis = std::int64_t Shape::*;
inline constexpr std::array<Axis, 3> kAxes{&Shape::m, &Shape::n, &Shape::k};

inline int index_of(Axis axis) { return axis == &Shape::m ? 0 : (axis == &Shape::n ? 1 : 2); }
inline char letter_of(Axis axis) { return "MNK"[index_of(axis)]; }
inline const Extent& extent_of(const Configuration& kernel, Axis axis) {
  return axis == &Shape::m ? kernel.m : (axis == &Shape::n ? kernel.n : kernel.k);
}
inline Shape with_size(Shape shape, Axis axis, std::int64_t size) {
  shape.*axis = size;
  return shape;
}

/// Fills in the format's defaults and multiples, and fails on a declaration that makes no sense.
void complete(Configuration& configuration);

/// A shared library or a Python module of the user's that a plug-in has loaded.
struct Library {
  std::string path, hash;

  bool operator==(const Library&) const = default;
};

/// The thing under test: a plug-in, a Python callable, or outputs from a file.
struct SubjectInfo {
  std::string path, hash;
  std::vector<Library> libraries;
  std::string backend, compiler;
  std::string device, driver;
  std::string architecture;  ///< the device's gfx name; empty if it has none, or if that is unknown
  /// Its matrix instructions round as that GPU's do. On the emulator they usually sum in plain f32.
  bool hardware_arithmetic = false;
  std::string device_error;  ///< why it cannot run on this machine; empty if it can
  bool is_emulator = false;
  bool on_cpu = false;  ///< Python code on the CPU's own arrays, and so on no GPU, real or emulated
  bool sanitized = false;
  bool has_probes = false;         ///< it was built for coverage, or with mutants
  std::uint64_t memory_bytes = 0;  ///< of the device; only a worker knows it
  std::uint64_t cache_bytes = 0;
  double peak_bytes_per_second = 0;
  std::vector<Configuration> configurations;
  /// The kernel instantiations that were compiled into it, where the plug-in can tell.
  std::vector<std::string> compiled_kernels;
  const Vocabulary* words = &kPluginVocabulary;

  /// Identifies the code that runs: the plug-in's hash, and those of its libraries.
  std::string code_hashes() const;
  /// Outputs that were made elsewhere are only judged. Nothing is launched, and no shape chosen.
  bool is_output_file() const { return backend.empty(); }
  bool on_gpu() const { return !is_emulator && !on_cpu && device_error.empty(); }
  /// Null if there is none.
  const Configuration* find(std::string_view name) const;
  /// The configurations that a --filter selects. A name that is given in full means that
  /// configuration alone, even if it reads as a glob.
  std::vector<const Configuration*> matching(const std::string& filter) const;
};

}  // namespace gemmgate
