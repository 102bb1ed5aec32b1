// Unmapped pages are unmapped on the host too, so accesses need no checks. A kernel that touches
// one raises SIGSEGV, and the handler turns that into a fault of the launch.
#include "emulator/runtime/sparse_memory.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <optional>
#include <set>

#include "emulator/runtime/host.hpp"
#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

struct Reservation {
  AddressRange range;
  std::set<std::uintptr_t> pages;  // The addresses of those that are mapped.
};

std::map<std::uintptr_t, Reservation>& reservations() {
  static auto* const instance = new std::map<std::uintptr_t, Reservation>;
  return *instance;
}

Reservation* find_reservation(const void* memory, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const auto next = reservations().upper_bound(address);
  if (next == reservations().begin()) return nullptr;
  Reservation& reservation = std::prev(next)->second;
  return reservation.range.contains(address, bytes) ? &reservation : nullptr;
}

// Says where an unmapped address lies, from the nearest mapped page.
std::string describe_gap(const Reservation& reservation, std::uintptr_t address) {
  if (reservation.pages.empty()) return "";
  const auto next = reservation.pages.upper_bound(address);
  const std::uintptr_t before = next != reservation.pages.end() ? *next - address : UINTPTR_MAX;
  const std::uintptr_t past =
      next != reservation.pages.begin() ? address - *std::prev(next) - page_bytes() : UINTPTR_MAX;
  if (before < past) return ", " + std::to_string(before) + " bytes before mapped memory";
  return ", " + (past == 0 ? "just" : std::to_string(past) + " bytes") + " past mapped memory";
}

std::uintptr_t faulting_instruction(const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RIP];
#else
  return context.uc_mcontext.pc;
#endif
}

// What handled SIGSEGV before, for as long as on_segmentation_fault is installed.
std::optional<struct sigaction> earlier_action;

// The signal comes from the kernel's own load or store, so no lock is held, and the handler may do
// whatever device code may. It runs on the lane's stack, and never returns there.
void on_segmentation_fault(int number, siginfo_t* info, void* context) {
  const Reservation* reservation = on_fiber() ? find_reservation(info->si_addr, 1) : nullptr;
  if (reservation != nullptr) {
    // A site is a return address, which lies past its instruction.
    const std::uintptr_t site = faulting_instruction(*static_cast<ucontext_t*>(context)) + 1;
    abandon(this_lane(),
            describe_site(site) + ": an access to an unmapped page" +
                describe_gap(*reservation, reinterpret_cast<std::uintptr_t>(info->si_addr)));
  }
  if ((earlier_action->sa_flags & SA_SIGINFO) != 0) {
    return earlier_action->sa_sigaction(number, info, context);
  }
  sigaction(number, &*earlier_action, nullptr);
  raise(number);
}

void catch_segmentation_faults() {
  if (earlier_action) return;
  struct sigaction action = {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, &earlier_action.emplace());
}

// A handler that was installed later may pass signals on to this one, which must then stay.
void stop_catching_segmentation_faults() {
  struct sigaction current = {};
  sigaction(SIGSEGV, nullptr, &current);
  if (current.sa_sigaction != on_segmentation_fault) return;
  sigaction(SIGSEGV, &*earlier_action, nullptr);
  earlier_action.reset();
}

}  // namespace

bool is_reserved(const void* memory, std::size_t bytes) {
  return find_reservation(memory, bytes) != nullptr;
}

bool is_mapped(const void* memory, std::size_t bytes) {
  const Reservation* reservation = find_reservation(memory, bytes);
  if (reservation == nullptr) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(memory);
  for (auto page = begin - begin % page_bytes(); page < begin + bytes; page += page_bytes()) {
    if (!reservation->pages.contains(page)) return false;
  }
  return true;
}

std::size_t page_bytes() { return getpagesize(); }

hipError_t reserve(void** range, std::size_t bytes) {
  if (range == nullptr || bytes == 0) return remember(hipErrorInvalidValue);
  void* memory =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return remember(hipErrorOutOfMemory);
  const AddressRange whole{reinterpret_cast<std::uintptr_t>(memory),
                           (bytes + page_bytes() - 1) / page_bytes() * page_bytes()};
  const auto lock = lock_api();
  catch_segmentation_faults();
  reservations()[whole.begin].range = whole;
  if (observer() != nullptr) observer()->allocated(whole, 0, MemoryState::kNoAccess);
  *range = memory;
  return hipSuccess;
}

hipError_t map(void* first_page, std::size_t bytes) {
  const auto lock = lock_api();
  const auto begin = reinterpret_cast<std::uintptr_t>(first_page);
  Reservation* reservation = find_reservation(first_page, bytes);
  if (reservation == nullptr || begin % page_bytes() != 0) return remember(hipErrorInvalidValue);
  if (mprotect(first_page, bytes, PROT_READ | PROT_WRITE) != 0) {
    return remember(hipErrorOutOfMemory);
  }
  for (std::uintptr_t page = begin; page < begin + bytes; page += page_bytes()) {
    // Each run of new pages is filled and marked as one. Pages that were mapped stay as they are.
    AddressRange run{page, 0};
    for (; page < begin + bytes && reservation->pages.insert(page).second; page += page_bytes()) {
      run.bytes += page_bytes();
    }
    if (run.bytes == 0) continue;
    std::memset(reinterpret_cast<void*>(run.begin), unwritten_byte(), run.bytes);
    if (observer() != nullptr) observer()->marked(run, MemoryState::kDefined, "mapped memory");
  }
  return hipSuccess;
}

hipError_t unreserve(void* range) {
  const auto lock = lock_api();
  const auto found = reservations().find(reinterpret_cast<std::uintptr_t>(range));
  if (found == reservations().end()) return remember(hipErrorInvalidValue);
  finish_queued_work();
  if (observer() != nullptr) observer()->released(found->first);
  munmap(range, found->second.range.bytes);
  reservations().erase(found);
  if (reservations().empty()) stop_catching_segmentation_faults();
  return hipSuccess;
}

}  // namespace hipemu
