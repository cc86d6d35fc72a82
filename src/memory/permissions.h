// What the program has said that its kernels may do with a range, through NVTX's memory API.
//
// Permissions are kept in tables: one for the process, one for each device, and any that the program makes and binds to
// a host thread. The most particular table that mentions an address decides. Safe to call from any thread.
#pragma once

#include <map>
#include <optional>
#include <thread>

#include "base/mutex.h"
#include "memory/allocation.h"
#include "memory/range_map.h"

namespace margay::memory {

// A set of these bits, which are numbered as NVTX numbers them.
using Rights = std::uint8_t;
inline constexpr Rights kMayRead = 1;
inline constexpr Rights kMayWrite = 2;
inline constexpr Rights kMayUseAtomics = 4;
inline constexpr Rights kAllRights = 7;

struct PermissionTable {
  static constexpr int kAllPeers = -1;

  RangeMap<Rights> ranges;
  std::map<int, Rights> peers;  // for the rest of another device's memory
  Rights withheld = 0;          // from whatever it does not mention
};

// The tables that held for one launch, the most particular first.
struct LaunchPermissions {
  int device = 0;
  std::vector<PermissionTable> tables;

  Rights at(const Allocation& allocation, Address address) const;
};

class Permissions {
 public:
  enum class TableId : std::uintptr_t { kProcess };

  TableId table_of_device(int device);
  TableId create_table(Rights withheld);
  // These ignore a table that does not exist.
  void destroy(TableId id);
  void clear(TableId id);
  // With no rights given, the table no longer mentions the range or the peer.
  void assign(TableId id, Address address, std::uint64_t size, std::optional<Rights> rights);
  void assign_peer(TableId id, int peer, std::optional<Rights> rights);
  // The calling thread's later launches obey the table as it is now.
  void bind(TableId id, Rights withheld);
  void unbind();

  // The range has a new owner.
  void forget(Address address, std::uint64_t size);

  // For a launch that the calling thread makes now.
  LaunchPermissions for_launch(int device) const;
  // Takes no lock.
  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }

 private:
  struct Binding {
    TableId id;
    PermissionTable table;
  };

  PermissionTable* find(TableId id) MARGAY_REQUIRES(mutex_);
  TableId add_table() MARGAY_REQUIRES(mutex_);

  std::atomic<bool> in_use_ = false;
  mutable Mutex mutex_;
  std::map<TableId, PermissionTable> tables_ MARGAY_GUARDED_BY(mutex_) = {{TableId::kProcess, {}}};
  std::map<int, TableId> of_device_ MARGAY_GUARDED_BY(mutex_);
  std::map<std::thread::id, Binding> bindings_ MARGAY_GUARDED_BY(mutex_);
  std::uintptr_t tables_made_ MARGAY_GUARDED_BY(mutex_) = 0;
};

}  // namespace margay::memory
