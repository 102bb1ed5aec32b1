// In both the parent and the worker.
#include "harness/worker/dry_run_messages.hpp"

#include "harness/results/json_types.hpp"

namespace gemmgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, shape, purpose, at_every_edge_of_m)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowRange, path, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathQuestion, columns, shapes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathAnswer, survey, targets, ranges, paths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CannotDryRun, reason, shape)

namespace worker {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DryRunRequest, only_affordable, question)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DryRunReply, obstacle, answer)

Bytes encode(const DryRunRequest& request) { return nlohmann::json::to_cbor(request); }
Bytes encode(const DryRunReply& reply) { return nlohmann::json::to_cbor(reply); }
DryRunRequest decode_dry_run_request(const Bytes& bytes) {
  return nlohmann::json::from_cbor(bytes);
}
DryRunReply decode_dry_run_reply(const Bytes& bytes) { return nlohmann::json::from_cbor(bytes); }

}  // namespace worker
}  // namespace gemmgate
