// The sanitizer's view of the host: allocations, marks, copies and launches.
#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/reports.hpp"
#include "emulator/sanitizer/checker.hpp"

namespace hipemu {
namespace {

class Sanitizer final : public Observer {
 public:
  std::unique_ptr<BlockObserver> observe(Block& block) override {
    return std::make_unique<Checker>(state_, block);
  }

  void begin_turn(const Grid& grid) override {
    const auto [entry, is_new] = launches_.try_emplace(&grid);
    state_.launch = &entry->second;
    if (!is_new) return;
    if (grid.block_count > UINT32_MAX - state_.next_block) {
      abort_with("the sanitizer can follow 2^32 blocks in one process");
    }
    state_.launch->first_block = state_.next_block;
    state_.launch->block_count = grid.block_count;
    state_.next_block += grid.block_count;
  }

  void end_launch(const Grid& grid) override { launches_.erase(&grid); }

  void allocated(AddressRange range, std::size_t margin, MemoryState state) override {
    state_.memory.add(range, margin, state, state_.next_block);
  }

  void released(std::uintptr_t begin) override { state_.memory.remove(begin); }

  void marked(AddressRange range, MemoryState state, const std::string& label) override {
    state_.memory.mark(range, state, label, state_.next_block);
  }

  void host_access(AddressRange range, bool writes) override {
    state_.memory.host_access(range, writes);
  }

 private:
  SanitizerState state_;
  std::map<const Grid*, LaunchState> launches_;
};

}  // namespace
}  // namespace hipemu

hipemu::Observer* hipemu_sanitizer() { return new hipemu::Sanitizer; }
