// In both the parent and the worker: the messages that follow a request for dry runs.
#pragma once

#include "harness/paths/questions.hpp"
#include "vectors/operands.hpp"

namespace gemmgate::worker {

struct DryRunRequest {
  bool only_affordable = false;
  PathQuestion question;
};

struct DryRunReply {
  CannotDryRun obstacle;  ///< If it has a reason, there is no answer.
  PathAnswer answer;
};

Bytes encode(const DryRunRequest& request);
Bytes encode(const DryRunReply& reply);
DryRunRequest decode_dry_run_request(const Bytes& bytes);
DryRunReply decode_dry_run_reply(const Bytes& bytes);

}  // namespace gemmgate::worker
