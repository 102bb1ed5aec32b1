// The JSON form of the types that are both in the worker messages and in results.json.
#pragma once

#include <nlohmann/json.hpp>

#include "harness/results/case_result.hpp"
#include "harness/results/code.hpp"
#include "harness/results/survey.hpp"

namespace gemmgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Extent, min, max, multiple, tile, switches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    Configuration, name, weights, activations, layout, output, accumulator, m, n, k, splits,
    stride_multiple, repeatable, batch_invariant, tolerance, environment, has_scratch, repacked,
    default_stream, weight_stride_multiple, alignment, binades, special_codes, large_offsets,
    concurrent, empty_batch, bias, rounds_before_bias, code_offset, routing, routing_tile, experts,
    top_k, routing_weight, sums_slots, slot_inputs, expert_parallel)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Library, path, hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SubjectInfo, path, hash, libraries, backend,
                                                compiler, device, driver, architecture,
                                                hardware_arithmetic, device_error, is_emulator,
                                                sanitized, has_probes, cache_bytes,
                                                peak_bytes_per_second, configurations,
                                                compiled_kernels, on_cpu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape, m, n, k)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Branch, pinned, example, too_costly)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DispatchPath, work, shapes, kernels, cheapest, tile,
                                                declined, opaque, costly_patterns, too_costly,
                                                costly_edges, branches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Survey, obstacle, shapes_tried, remembers_shapes,
                                                paths, steered_to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Finding, kind, message, kernel, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CodeProbe, line, column, outcome, change, reached)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbedFunction, name, file, on_device, probes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbedCode, sources, functions)

}  // namespace gemmgate
