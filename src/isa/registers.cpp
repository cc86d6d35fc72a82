#include "isa/registers.h"

#include <cstring>
#include <map>
#include <utility>

#include "base/mutex.h"

namespace margay::isa {

Operand Operand::constant(std::uint64_t bits, unsigned lane_bytes) {
  struct Pool {
    Mutex mutex;
    std::map<std::pair<std::uint64_t, unsigned>, std::byte*> rows MARGAY_GUARDED_BY(mutex);
  };
  static auto* const pool = new Pool;  // never destroyed: kernels may run during exit

  if (lane_bytes == 4) bits = static_cast<std::uint32_t>(bits);
  const Lock lock(pool->mutex);
  std::byte*& row = pool->rows[{bits, lane_bytes}];
  if (row == nullptr) {
    const std::size_t stride = lane_bytes;
    row = static_cast<std::byte*>(operator new(kWarpSize * stride, std::align_val_t{kRowAlignment}));
    const Bits128 value = bits;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) std::memcpy(row + (lane * stride), &value, stride);
  }
  return at(row, lane_bytes);
}

}  // namespace margay::isa
