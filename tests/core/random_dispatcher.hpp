// A launcher made of random tests of M, N and K, which can be dry-run and nothing else.
#pragma once

#include <deque>
#include <memory>
#include <set>

#include "base/random.hpp"
#include "harness/paths/surveyor.hpp"
#include "workflows/planning.hpp"

namespace gemmgate::test {

/// A decision tree with a kernel at each leaf. It declines the shapes that `limits` rule out.
class RandomDispatcher {
 public:
  explicit RandomDispatcher(std::uint64_t seed) : random_(seed) {
    limits.k.multiple = std::int64_t{16} << random_.between(0, 3);
    limits.n.multiple = std::int64_t{1} << random_.between(0, 4);
    limits.k.min = limits.k.multiple * random_.between(1, 3);
    limits.k.max = std::int64_t{1024} * random_.between(8, 40);
    limits.m.max = std::int64_t{1} << random_.between(11, 16);
    grow(/*depth=*/4);
  }

  /// Traces a call as the coverage hooks would.
  void run(Shape shape, Trace& trace) const {
    if (!limits.accepts(shape)) {
      trace.ending = Trace::Ending::kDeclined;
      return;
    }
    std::size_t place = 0;
    while (nodes_[place].kernel.empty()) {
      const Node& node = nodes_[place];
      const std::int64_t size = shape.*node.axis;
      trace.comparisons.push_back(node.test == kDivisible
                                      ? TracedComparison{place, size % node.constant, 0, place}
                                      : TracedComparison{place, size, node.constant, place});
      const auto [unused, left, right, block] = trace.comparisons.back();
      place = (node.test == kAtMost ? left <= right : left == right) ? place + 1 : node.otherwise;
      trace.branches.push_back(place);
    }
    trace.work.push_back({.kernel = nodes_[place].kernel, .grid = {1, 1, 1}, .block = {32, 1, 1}});
  }

  /// Empty where it declines.
  std::string kernel_at(Shape shape) const {
    Trace trace;
    run(shape, trace);
    return trace.work.empty() ? "" : std::string(trace.work[0].kernel);
  }

  /// True of it, as are the switches, which hold every size that it compares with.
  Configuration limits;

 private:
  enum Test { kAtMost, kDivisible, kEqual };
  struct Node {
    Test test = kAtMost;
    Axis axis = &Shape::m;
    std::int64_t constant = 0;
    std::size_t otherwise = 0;  ///< the node that follows a failed test; else the next one does
    std::string kernel;         ///< of a leaf
  };

  void grow(int depth) {
    const std::size_t place = nodes_.size();
    Node& node = nodes_.emplace_back();
    if (depth == 0 || (depth < 3 && random_.one_in(4))) {
      node.kernel = "kernel" + std::to_string(place);
      return;
    }
    node.axis = kAxes[random_.between(0, 2)];
    node.test = random_.one_in(2) ? kAtMost : (random_.one_in(3) ? kEqual : kDivisible);
    Extent& extent =
        node.axis == &Shape::m ? limits.m : (node.axis == &Shape::n ? limits.n : limits.k);
    if (node.test == kDivisible) {
      node.constant = extent.multiple << random_.between(1, 4);
    } else {
      node.constant = extent.nearest(random_.between(2, node.axis == &Shape::m ? 300 : 3000));
      extent.switches.push_back(node.constant);
    }
    grow(depth - 1);
    node.otherwise = nodes_.size();
    grow(depth - 1);
  }

  Random random_;
  std::deque<Node> nodes_;
};

/// Each configuration's name is the seed of its dispatcher.
class RandomDispatchers : public Subject {
 public:
  const SubjectInfo& info() const override { return described; }
  void use_weights(const Operands& /*operands*/) override {}
  Observation launch(const Launch& /*launch*/) override { return {}; }

  AskLauncher dry_runs(const Configuration& kernel, bool only_affordable) override {
    const auto dispatcher = std::make_shared<RandomDispatcher>(std::stoull(kernel.name));
    const DryRuns runs{[dispatcher](Shape shape, Trace& trace) { dispatcher->run(shape, trace); }};
    const auto surveyor = std::make_shared<Surveyor>(kernel, runs, false, only_affordable);
    return [surveyor](const PathQuestion& question) { return surveyor->answer(question); };
  }

  SubjectInfo described{.is_emulator = true};
};

}  // namespace gemmgate::test
