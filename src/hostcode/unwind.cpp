#include "hostcode/unwind.h"

#include <elf.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/mutex.h"

// The linker defines these for the file that holds this code.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char _etext[];

namespace margay::hostcode {
namespace {

// An unoptimised Thrust algorithm is about 20 frames above the user's call, and a framework's operator about 60.
constexpr std::size_t kDeepest = 128;
// More places than a program's inner loop calls CUDA from.
constexpr std::size_t kRememberedWalks = 64;

struct ReturnSlot {
  const std::uintptr_t* place;
  std::uintptr_t address;
};

struct Walk {
  const void* start = nullptr;  // the frame of unwind() itself; null if the walk cannot be checked again
  std::vector<ReturnSlot> slots;
  const Addresses* addresses = nullptr;

  // From the inside out, so that it reads only where the frames so far lead.
  bool still_holds() const {
    return std::ranges::all_of(slots, [](const ReturnSlot& slot) { return *slot.place == slot.address; });
  }
};

struct Walks {
  std::array<Walk, kRememberedWalks> recent;
  std::size_t made = 0;
};

bool in_this_file(std::uintptr_t address) {
  return address >= reinterpret_cast<std::uintptr_t>(&__ehdr_start) &&
         address < reinterpret_cast<std::uintptr_t>(_etext);
}

// Linked into a program, such as a test, this code shares its file with its callers.
bool in_margay_library(std::uintptr_t address) {
  return in_this_file(address) && !in_this_file(getauxval(AT_ENTRY));
}

struct Unwinding {
  Walk walk;
  Addresses addresses;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* argument) {
  auto& [walk, addresses] = *static_cast<Unwinding*>(argument);
  int interrupted = 0;
  const std::uintptr_t next = _Unwind_GetIPInfo(context, &interrupted);
  if (next == 0) return _URC_END_OF_STACK;
  // Frames inside a signal's handler are not where the program was.
  if (interrupted != 0) addresses.clear();
  if (!in_margay_library(next)) addresses.push_back(interrupted != 0 ? next : next - 1);

  const auto* const place = reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(context)) - 1;
  if (interrupted != 0) walk.start = nullptr;
  if (walk.start != nullptr && place > walk.start) {
    if (*place != next) walk.start = nullptr;
    walk.slots.push_back({place, next});
  }
  return addresses.size() < kDeepest ? _URC_NO_REASON : _URC_END_OF_STACK;
}

const Addresses& intern(Addresses addresses) {
  struct Interned {
    Mutex mutex;
    std::set<Addresses> all MARGAY_GUARDED_BY(mutex);
  };
  static auto* const interned = new Interned;  // never destroyed: the program may call CUDA after main
  const Lock lock(interned->mutex);
  return *interned->all.insert(std::move(addresses)).first;
}

// Not a thread_local object, which would be destroyed before the thread's last destructors have called CUDA.
Walks& walks_of_this_thread() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void* walks) { delete static_cast<Walks*>(walks); });
    return key;
  }();
  if (pthread_getspecific(kKey) == nullptr) pthread_setspecific(kKey, new Walks);
  return *static_cast<Walks*>(pthread_getspecific(kKey));
}

}  // namespace

[[gnu::noinline]] const Addresses& unwind() {
  const void* const start = __builtin_frame_address(0);
  Walks& walks = walks_of_this_thread();
  for (const Walk& walk : walks.recent) {
    if (walk.start == start && walk.still_holds()) return *walk.addresses;
  }
  Unwinding unwinding = {.walk = {.start = start}};
  _Unwind_Backtrace(add_frame, &unwinding);
  const Addresses& addresses = intern(std::move(unwinding.addresses));
  unwinding.walk.addresses = &addresses;
  if (unwinding.walk.start != nullptr) walks.recent[walks.made++ % kRememberedWalks] = std::move(unwinding.walk);
  return addresses;
}

}  // namespace margay::hostcode
