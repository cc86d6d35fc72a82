// mbarrier objects, and the copies that complete on them or in groups.
#pragma once

#include <bit>
#include <string_view>

#include "isa/form.h"

namespace margay::isa {

inline constexpr std::string_view kCompletesOnMbarrier = "mbarrier::complete_tx::bytes";

// These look at the text of a function, so that it need not be lowered before it is called.
bool may_use_mbarriers(std::string_view body);
bool may_use_bulk_copies(std::string_view body);
bool may_use_warpgroups(std::string_view body);

enum class MbarrierOp : std::uint8_t {
  kInit,
  kInvalidate,
  kArrive,
  kArriveExpectingBytes,
  kExpectBytes,
  kCompleteBytes,
  kTestToken,
  kTestParity,
  kArriveAfterCopies,       // cp.async.mbarrier.arrive, which first adds the arrival to those awaited
  kArriveAfterCopiesNoInc,  // with .noinc
};

// The Modes of Kind::kMbarrier. The sources are the address and then, if written, a count, a token or a parity.
struct alignas(Modes) MbarrierModes {
  MbarrierOp op = MbarrierOp::kInit;
  bool drops = false;  // arrive_drop
  std::uint16_t unused = 0;

  static MbarrierModes from(Modes modes) { return std::bit_cast<MbarrierModes>(modes); }
};

// The 8 bytes of an mbarrier, whose layout PTX leaves opaque. An arrival's token is the state that it found.
struct Mbarrier {
  static constexpr std::int64_t kMostCount = (1 << 20) - 1;

  std::int64_t bytes : 22;  // the tx-count, which is negative while copies are ahead of their expect_tx
  std::uint64_t pending : 21;
  std::uint64_t expected : 20;
  std::uint64_t parity : 1;

  static Mbarrier from(std::uint64_t bits) { return std::bit_cast<Mbarrier>(bits); }

  void add_bytes(std::int64_t count) {
    bytes += count;
    complete_phase_if_met();
  }

  // False if the phase awaits fewer arrivals.
  bool arrive(std::uint64_t count) {
    if (count > pending) return false;
    pending -= count;
    complete_phase_if_met();
    return true;
  }

 private:
  void complete_phase_if_met() {
    if (pending != 0 || bytes != 0) return;
    parity ^= 1;
    pending = expected;
  }
};

// The sources follow each name.
enum class AsyncOp : std::uint8_t {
  kCopy,        // destination, source, bytes, and perhaps how many of them to read
  kCopyUnless,  // destination, source, bytes, and a predicate that says to read none
  kBulkCopy,    // destination, source, bytes, and perhaps an mbarrier and then a multicast mask; a reduction too
  kMaskedCopy,  // destination, source, bytes, and a bit for each byte of every 16
  // To load: destination, map, coordinates, mbarrier, and perhaps im2col's offsets and then a multicast mask.
  // To store or reduce: map, coordinates, source.
  kTensorCopy,
  kStore,   // destination, the values, mbarrier; a reduction too
  kCancel,  // where the response goes, mbarrier: clusterlaunchcontrol.try_cancel
  kFill,    // destination, bytes: st.bulk, which is done at once
  kCommit,
  kWait,  // how many groups may stay pending
  kWaitAll,
};

// How a tensor copy walks its map.
enum class TensorMode : std::uint8_t {
  kTile,
  kFourRows,  // gather4 and scatter4, whose coordinates are a column and four rows
  kIm2col,
  kWide,  // im2col::w, whose offsets are the size of the halo and a shift along W
  kWide128,
};

// The Modes of Kind::kAsyncCopy. The MemoryForm has the destination's space, and a reduction has a Combine.
struct alignas(Modes) AsyncModes {
  AsyncOp op = AsyncOp::kCopy;
  bool bulk : 1 = false;
  bool pair : 1 = false;  // .cta_group::2: the mbarrier may be in the other block of the destination's pair
  TensorMode mode : 6 = TensorMode::kTile;
  ptx::Space source_space = ptx::Space::kGlobal;
  bool awaits_only_reads : 1 = false;  // wait_group.read
  // Of a tensor copy.
  std::uint8_t rank : 5 = 0;
  bool multicast : 1 = false;
  bool reduces : 1 = false;

  static AsyncModes from(Modes modes) { return std::bit_cast<AsyncModes>(modes); }
  unsigned coordinates() const { return mode == TensorMode::kFourRows ? 5 : rank; }
  // Those of a load.
  unsigned offsets() const {
    if (mode == TensorMode::kIm2col) return rank - 2U;
    return mode >= TensorMode::kWide ? 2 : 0;
  }
};

}  // namespace margay::isa
