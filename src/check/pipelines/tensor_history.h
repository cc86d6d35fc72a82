// The last uses of each column of a block's tensor memory, 16 lanes at a time, which is the least that a load, a store
// or a product takes.
//
// PTX promises order for only some pairs of products, copies and shifts. CUTLASS relies on it for all that one thread
// issues, and so does this. Between warps only those pairs count.
#pragma once

#include "check/pipelines/tensor_order.h"

namespace margay::check::pipelines {

struct TensorHazard {
  enum Cause : std::uint8_t {
    kInFlight,  // the earlier may not be done
    kFreed,
    // These do no harm in the kernels of NVIDIA's own libraries.
    kUnwaited,  // the earlier is a load whose values have been used, or a store that the same warp overwrites
    kNoFenceBeforeSync,
    kNoFenceAfterSync,
  };
  Cause cause;
  TensorUse earlier;
  TensorUse later;
  bool earlier_writes;
  bool later_writes;
  unsigned column;
};

class TensorHistory {
 public:
  // Gives one hazard for each cause and earlier instruction.
  std::vector<TensorHazard> use(const exec::TensorEvent& event, const TensorUse& later, const Order& order,
                                const TensorOrder& operations);

 private:
  struct Cell {
    TensorUse write;
    std::vector<TensorUse> reads;  // since the write: the last of each queue, which completes after its others
  };

  template <class Visit>
  void for_each_cell(std::span<const isa::tcgen05::Area> areas, Visit visit);

  std::vector<Cell> cells_;
};

}  // namespace margay::check::pipelines
