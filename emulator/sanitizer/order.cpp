#include "emulator/sanitizer/order.hpp"

#include <vector>

namespace hipemu {
namespace {

void raise(Ticks& ticks, const Ticks& other) {
  for (std::size_t i = 0; i < ticks.size(); ++i) ticks[i] = std::max(ticks[i], other[i]);
}

}  // namespace

void BlockOrder::begin(Publications& publications, std::uint32_t block, unsigned wave_count) {
  publications_ = &publications;
  block_ = block;
  for (unsigned wave = 0; wave < wave_count; ++wave) {
    views_[wave] = {};
    if (digests_[wave].up_to != nullptr) digests_[wave] = {};
  }
  arrived_ = opened_ = {};
  lds_flags_.clear();
  flags_read_.clear();
}

const History* BlockOrder::joined(const History* left, const History* right) {
  if (left == nullptr) return right;
  if (right == nullptr || right == left || right == left->parents[1]) return left;
  return &publications_->histories.emplace_back(History{.parents = {left, right}});
}

void BlockOrder::absorb(View& view, const View& other) {
  raise(view.known, other.known);
  raise(view.landed, other.landed);
  raise(view.fenced, other.fenced);
  if (other.received == nullptr || other.received == view.received) return;
  const std::lock_guard lock(publications_->mutex);
  view.received = joined(view.received, other.received);
}

void BlockOrder::arrive(unsigned wave) {
  tick(wave);
  absorb(arrived_, views_[wave]);
}

void BlockOrder::pass_barrier(unsigned wave) {
  tick(wave);
  absorb(views_[wave], opened_);
}

void BlockOrder::exchange_in_lds(unsigned wave, std::uintptr_t address, bool reads, bool writes) {
  View& flag = lds_flags_[address];
  if (reads) absorb(views_[wave], flag);
  if (!writes) return;
  // A wave's accesses to LDS happen in order, so its earlier stores land before the flag.
  views_[wave].landed[wave] = clock(wave);
  absorb(flag, views_[wave]);
}

void BlockOrder::exchange_in_global(unsigned wave, std::uintptr_t address, bool reads,
                                    bool writes) {
  View& view = views_[wave];
  const auto found = publications_->latest.find(address);
  const History* earlier = found != publications_->latest.end() ? found->second : nullptr;
  if (writes && has_fenced(wave)) {
    publications_->latest[address] = &publications_->histories.emplace_back(
        History{{earlier, view.received}, block_, view.fenced});
  }
  if (reads) {
    view.received = joined(view.received, earlier);
    flags_read_.insert(address);
  }
}

bool BlockOrder::follows_other_block(unsigned wave, const Access& earlier) {
  Digest& digest = digests_[wave];
  if (digest.up_to != views_[wave].received) {
    digest.up_to = views_[wave].received;
    for (std::vector<const History*> pending{digest.up_to}; !pending.empty();) {
      const History* history = pending.back();
      pending.pop_back();
      if (history == nullptr || !digest.seen.insert(history).second) continue;
      raise(digest.blocks[history->block], history->ticks);
      pending.insert(pending.end(), std::begin(history->parents), std::end(history->parents));
    }
  }
  const auto found = digest.blocks.find(earlier.block);
  return found != digest.blocks.end() && earlier.tick < found->second[earlier.wave];
}

}  // namespace hipemu
