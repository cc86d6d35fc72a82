// The last accesses to each 16 bytes of a block's shared memory, which is the unit of every bulk copy and product.
// Only pairs with an asynchronous side are judged here; the race detector has the rest.
#pragma once

#include "check/pipelines/cluster_log.h"
#include "isa/tensor/map.h"

namespace margay::check::pipelines {

struct Hazard {
  enum Cause : std::uint8_t {
    kWriteInFlight,  // the earlier is a copy that may not have written yet
    kReadInFlight,   // the earlier is a store or a product that may not have read yet
    kUnorderedRead,  // the earlier is an ordinary read that the copy does not follow
    kUnfencedWrite,  // the earlier is an ordinary access, with no proxy fence after it
    kUnfencedRead,
  };
  Cause cause;
  Mark earlier;
  Mark later;
  bool later_writes;
  const exec::Block* owner;
  std::uint32_t offset;
};

class TileHistory {
 public:
  struct Cell {
    Mark write;
    Mark read;
    Mark async_write;
    std::array<Mark, 2> async_reads;  // two warpgroups often share a tile
  };

  // Gives one hazard for each earlier instruction that the access conflicts with.
  std::vector<Hazard> access(const exec::Access& access, Mark mark, const Order& order);

  // Whether a thread, rather than a copy, last wrote these bytes.
  bool is_written_by_thread(std::uint32_t offset) const {
    return offset / isa::tensor::kChunkBytes < cells_.size() && cells_[offset / isa::tensor::kChunkBytes].write;
  }

 private:
  std::vector<Cell> cells_;
};

}  // namespace margay::check::pipelines
