#include "hostcode/lifetime.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "base/mutex.h"
#include "hostcode/imports.h"

namespace margay::hostcode {

// The ranges that are watched, and the functions that stand in for free, realloc and munmap.
class Releases {
 public:
  static Releases& instance() {
    static auto* const releases = new Releases;  // never destroyed: memory is freed until the very end
    return *releases;
  }

  bool add(Lifetime& lifetime) {
    const Busy busy;
    if (!intercept()) return false;
    const Lock lock(mutex_);
    watched_.emplace(lifetime.start_.value(), &lifetime);
    note_bounds();
    return true;
  }

  void remove(const Lifetime& lifetime) {
    const Busy busy;
    const Lock lock(mutex_);
    const auto [first, last] = watched_.equal_range(lifetime.start_.value());
    const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second == &lifetime; });
    if (found != last) watched_.erase(found);
    note_bounds();
  }

 private:
  // Our own work frees memory too.
  struct Busy {
    Busy() { is_busy = true; }
    ~Busy() { is_busy = false; }
  };

  // Another thread may hold the lock at a fork, and the child cannot use CUDA anyway.
  Releases() {
    pthread_atfork(nullptr, nullptr, [] { instance().highest_ = 0; });
  }

  static bool allocator_tells_sizes() {
    Dl_info of_free = {};
    Dl_info of_size = {};
    dladdr(reinterpret_cast<void*>(&std::free), &of_free);
    dladdr(reinterpret_cast<void*>(&malloc_usable_size), &of_size);
    return of_free.dli_fbase == of_size.dli_fbase;
  }

  bool intercept() {
    static const bool kCan = allocator_tells_sizes();
    const unsigned long long loaded = files_ever_loaded();
    if (kCan && files_seen_.exchange(loaded) != loaded) {
      const std::array<Replacement, 3> replacements = {{{"free", reinterpret_cast<void*>(&on_free)},
                                                        {"realloc", reinterpret_cast<void*>(&on_realloc)},
                                                        {"munmap", reinterpret_cast<void*>(&on_munmap)}}};
      intercepts_ = replace_imports(replacements);
    }
    return intercepts_;
  }

  static void on_free(void* block) {
    const std::uint64_t size = malloc_usable_size(block);
    const auto start = reinterpret_cast<std::uintptr_t>(block);
    instance().release(start, size, Lifetime::End::kFreed, [&] {
      std::free(block);
      return true;
    });
  }

  static void* on_realloc(void* block, std::size_t wanted) {
    const std::uint64_t size = malloc_usable_size(block);
    const auto start = reinterpret_cast<std::uintptr_t>(block);
    void* result = nullptr;
    instance().release(start, size, Lifetime::End::kFreed, [&] {
      result = std::realloc(block, wanted);
      return reinterpret_cast<std::uintptr_t>(result) != start && (result != nullptr || wanted == 0);
    });
    return result;
  }

  static int on_munmap(void* pages, std::size_t size) {
    int result = 0;
    instance().release(reinterpret_cast<std::uintptr_t>(pages), size, Lifetime::End::kUnmapped, [&] {
      result = munmap(pages, size);
      return result == 0;
    });
    return result;
  }

  // `make_call` returns whether the memory has gone. It runs under the lock, before another thread can watch it anew.
  template <class MakeCall>
  void release(std::uintptr_t start, std::uint64_t size, Lifetime::End how, MakeCall make_call) {
    if (start > highest_ || start + size <= lowest_ || is_busy || !has_any(start, size)) {
      make_call();
      return;
    }
    const Busy busy;
    const Stack stack = Stack::capture();
    const Lock lock(mutex_);
    if (!make_call()) return;
    for (auto next = watched_.lower_bound(start); next != watched_.end() && next->first - start < size;) {
      Lifetime& lifetime = *next->second;
      // A range that was rounded out to whole pages may begin in a block that is not the one meant.
      if (how == Lifetime::End::kFreed && next->first + lifetime.size_ > start + size) {
        ++next;
        continue;
      }
      lifetime.released_at_ = stack;
      lifetime.release_.store(is_mapped(next->first) ? how : Lifetime::End::kUnmapped, std::memory_order_release);
      next = watched_.erase(next);
    }
    note_bounds();
  }

  bool has_any(std::uintptr_t start, std::uint64_t size) {
    const Lock lock(mutex_);
    const auto next = watched_.lower_bound(start);
    return next != watched_.end() && next->first - start < size;
  }

  // The allocator gives large blocks back to the system.
  static bool is_mapped(std::uintptr_t address) {
    constexpr std::uintptr_t kPageBytes = 4096;
    const int error = errno;
    unsigned char resident = 0;
    const bool mapped = mincore(reinterpret_cast<void*>(address / kPageBytes * kPageBytes), 1, &resident) == 0;
    errno = error;
    return mapped;
  }

  void note_bounds() MARGAY_REQUIRES(mutex_) {
    lowest_ = watched_.empty() ? 0 : watched_.begin()->first;
    highest_ = watched_.empty() ? 0 : watched_.rbegin()->first;
  }

  static inline thread_local bool is_busy = false;

  Mutex mutex_;
  std::multimap<std::uintptr_t, Lifetime*> watched_ MARGAY_GUARDED_BY(mutex_);
  // Of the ranges' starts, so that most calls take no lock.
  std::atomic<std::uintptr_t> lowest_ = 0;
  std::atomic<std::uintptr_t> highest_ = 0;
  std::atomic<unsigned long long> files_seen_ = 0;
  std::atomic<bool> intercepts_ = false;
};

Lifetime::Lifetime(Address start, std::uint64_t size) : start_(start), size_(size) {
  const std::vector<Activation> calls = activations();
  const auto owner = std::ranges::find_if(calls, [&](const Activation& each) { return each.owns(start.value()); });
  if (owner == calls.end()) {
    is_watched_ = Releases::instance().add(*this);
    return;
  }
  owner_ = *owner;
  outermost_ = calls.back().bottom;
}

Lifetime::~Lifetime() {
  if (!owner_) Releases::instance().remove(*this);
}

Lifetime::End Lifetime::end() const {
  if (!owner_) return release();
  const std::vector<Activation> calls = activations();
  // A later call of the same function, at the same depth, has its variables in the same places.
  const auto stands_in = [&](const Activation& each) {
    return each.top == owner_->top && (each.function == owner_->function || each.caller == owner_->caller);
  };
  const bool returned = !calls.empty() && calls.back().bottom == outermost_ && std::ranges::none_of(calls, stands_in);
  return returned ? End::kReturned : End::kNotYet;
}

}  // namespace margay::hostcode
