// clusterlaunchcontrol, by which a block cancels a cluster that has not started, and takes over its work.
#pragma once

#include <array>
#include <string_view>

#include "base/dim3.h"
#include "isa/decode.h"

namespace margay::isa {

// The 16 bytes that try_cancel writes, whose layout PTX leaves opaque.
struct CancelResponse {
  // No cleared or stale memory is likely to pass for either.
  enum class Outcome : std::uint32_t { kCancelled = 0x434c4301, kFailed = 0x434c4300 };

  std::array<std::uint32_t, 3> first_block;
  Outcome outcome;

  static CancelResponse of(std::optional<Dim3> cancelled) {
    if (!cancelled) return {{}, Outcome::kFailed};
    return {{cancelled->x, cancelled->y, cancelled->z}, Outcome::kCancelled};
  }
};

std::optional<Form> decode_try_cancel(Spelling& spelling);
std::optional<Form> decode_query_cancel(Spelling& spelling);

// Whether it is query_cancel.is_canceled, whose one source is a response.
bool tests_cancellation(LaneFunction function);

}  // namespace margay::isa
