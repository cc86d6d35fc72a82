// Work that is not a kernel but touches guest memory: a copy, a memset, a free or a library call.
//
// It declares each region that it reads, writes or frees, and its body touches no other. Tools therefore see all of
// these through one event, Tool::on_operation, and never guess what a body did. A body may come in parts, which idle
// workers share.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hostcode/stack.h"
#include "memory/allocation.h"
#include "ptx/types.h"
#include "sched/work.h"

namespace margay::sched {

struct Extent {
  std::uint64_t width = 0;  // in bytes
  std::uint64_t height = 1;
  std::uint64_t depth = 1;

  std::uint64_t bytes() const { return width * height * depth; }
};

// Where strided memory lies. An Extent says how much of it is meant.
struct Region {
  Address address;
  std::uint64_t pitch = 0;
  std::uint64_t slice_pitch = 0;
  // Null for pageable host memory, which `address` then points to.
  memory::AllocationPtr allocation;

  std::byte* bytes() const {
    return allocation ? allocation->bytes_at(address) : static_cast<std::byte*>(address.as_pointer());
  }
  // From the first byte to the last; saturates rather than overflows.
  std::uint64_t span(const Extent& extent) const;
  // From `address`, for rows that are counted through all the slices.
  std::uint64_t row_offset(const Extent& extent, std::uint64_t row) const {
    return (row / extent.height * slice_pitch) + (row % extent.height * pitch);
  }
};

enum class Use : std::uint8_t { kRead, kWrite, kUpdate, kFree };

struct Effect {
  Use use = Use::kRead;
  Region region;
  Extent extent;
  // Of a library call, for reports.
  ptx::Type element = ptx::Type::kB8;  // of a complex number, that of its parts
  std::string argument;                // "A"
  std::string size;                    // "m = 64, k = 32 and lda = 64"
  std::string_view remedy;             // for an argument in host memory, if there is more to say than usual
  bool on_host = false;                // it is meant to be in pageable memory, as a result that the host waits for
  bool destroys = false;               // what it writes is of no use to the program
  std::string bad_index;               // "csrColInd[4] is 9, but ...", if it holds one that leads out of bounds

  bool reads() const { return use == Use::kRead || use == Use::kUpdate; }
  bool writes() const { return use == Use::kWrite || use == Use::kUpdate; }
  std::uint64_t span() const { return region.span(extent); }
  // Whether it has an allocation and lies inside it. Only then may a tool look at the allocation's shadow.
  bool fits() const { return region.allocation && region.allocation->contains(region.address, span()); }
  std::uint64_t start() const { return region.address - region.allocation->address; }

  // Calls `visit(offset in the allocation, length)` for each row, or once if the rows adjoin.
  template <class Visit>
  void for_each_range(Visit visit) const {
    if (span() == 0) return;
    if (span() == extent.bytes() && (extent.height == 1 || region.pitch == extent.width)) {
      visit(start(), span());
      return;
    }
    for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
      visit(start() + region.row_offset(extent, row), extent.width);
    }
  }
};

struct Range {
  const memory::Allocation* allocation = nullptr;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
};
using RangeTest = std::function<bool(const Range&)>;

// Which of a card's peak rates applies. The last three are those of tensor cores.
enum class Arithmetic : std::uint8_t { kSingle, kDouble, kTf32, kHalf, kByte };

// What an operation does. A graph keeps one, and makes an operation of it at each launch.
struct Action {
  enum class Flow : std::uint8_t {
    kCompute,  // all that is written depends on all that is read
    kCopy,     // the second effect gets the bytes of the first, which has the same extent
  };

  std::string_view call;  // "cudaMemcpyAsync"; static text
  std::vector<Effect> effects;
  Flow flow = Flow::kCompute;
  double floating_point_operations = 0;
  Arithmetic arithmetic = Arithmetic::kSingle;
  // Optional. Completes `effects` when the operation's turn has come, if they depend on what device memory then holds.
  std::function<void(Action&)> prepare;
  // Optional, and finer than kCompute: just those written bytes that depend on bytes which are not defined, if it can
  // tell.
  std::function<std::optional<std::vector<Range>>(const RangeTest& is_defined)> dependents;
  // Called once for each part, in any order and perhaps at the same time. It must not block, nor call the API.
  std::function<void(const Action&, std::uint64_t part)> body;
  std::uint64_t parts = 1;

  bool frees() const { return !effects.empty() && effects.front().use == Use::kFree; }
};

class Operation final : public Work {
 public:
  Operation(Gpu& gpu, Action what, hostcode::Stack asked_at = {})
      : Work(WorkKind::kOperation, gpu), action(std::move(what)), host_stack(asked_at) {}

  static Operation& of(Work& work);

  // Only `call` remains once it has run: a stream keeps its last work, which must not keep freed memory.
  Action action;
  // Of the call that asked for it, which for a node of a graph was made long before. Empty if a kernel asked.
  const hostcode::Stack host_stack;
  // A copy whose call waits for it here, but on a GPU returns once the pageable source has been staged.
  bool returns_once_staged = false;

 private:
  friend class Dispatcher;

  // Runs parts until none is left to begin.
  void run_parts();
  void let_go();

  std::uint64_t parts_ = 0;  // 0 until it begins
  std::atomic<std::uint64_t> parts_begun_ = 0;
  std::atomic<std::uint64_t> parts_ended_ = 0;
};

}  // namespace margay::sched
