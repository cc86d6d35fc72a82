#include "exec/builtin_call.h"

#include <algorithm>
#include <cstring>

#include "exec/handlers/handlers.h"

namespace margay::exec {
namespace {

// Longer than printf's whole buffer; it bounds a string that lacks its terminator.
constexpr std::size_t kLongestString = 16 << 20;

}  // namespace

void BuiltinCall::Thread::read(std::uint64_t generic, void* to, std::uint32_t bytes) const {
  const AccessRequest request{.instruction = &instruction(), .kind = AccessKind::kRead, .bytes = bytes};
  if (failed() || !read_lane(warp(), request, generic, lane_, to)) std::memset(to, 0, bytes);
}

void BuiltinCall::Thread::write(std::uint64_t generic, const void* from, std::uint32_t bytes) const {
  const AccessRequest request{.instruction = &instruction(), .kind = AccessKind::kWrite, .bytes = bytes};
  if (!failed()) write_lane(warp(), request, generic, lane_, from);
}

std::string BuiltinCall::Thread::read_string(std::uint64_t generic) const {
  // Nothing can race with a string literal or leave it unset, and most strings are literals.
  const auto* entry = warp().environment().translations.find(0, generic, 1);
  if (entry != nullptr &&
      (!warp().environment().observed() || entry->allocation->name.find("$str") != std::string::npos)) {
    const std::uint64_t offset = generic - entry->address;
    const std::string_view rest(reinterpret_cast<const char*>(entry->bytes + offset), entry->reach - offset);
    if (const std::size_t end = rest.find('\0'); end != std::string_view::npos) return std::string(rest.substr(0, end));
  }
  std::string text;
  for (char c = read<char>(generic); c != '\0' && text.size() < kLongestString; c = read<char>(++generic)) text += c;
  return text;
}

void BuiltinCall::read_argument(unsigned lane, unsigned index, void* to, std::uint32_t bytes) const {
  if (index >= layout_.arguments.size()) refuse_instruction(warp_, instruction_, "the call has too few arguments");
  move_slot(AccessKind::kRead, lane, layout_.arguments[index], to, bytes);
}

void BuiltinCall::write_result(unsigned lane, const void* from, std::uint32_t bytes) const {
  std::array<std::byte, sizeof(std::uint64_t)> copy{};
  std::memcpy(copy.data(), from, std::min<std::size_t>(bytes, copy.size()));
  if (!layout_.results.empty()) move_slot(AccessKind::kWrite, lane, layout_.results[0], copy.data(), copy.size());
}

void BuiltinCall::move_slot(AccessKind kind, unsigned lane, program::Slot slot, void* bytes, std::uint32_t size) const {
  const Frame& frame = warp_.frame();
  const std::uint64_t offset = frame.local_base + frame.code->callee_offset + slot.offset;
  size = std::min(size, slot.size);
  if (warp_.environment().observed()) {
    PerLane<std::uint64_t> offsets{};
    offsets[lane] = offset;
    const Access access{.instruction = &instruction_,
                        .kind = kind,
                        .space = ptx::Space::kLocal,
                        .lanes = lane_bit(lane),
                        .bytes = size,
                        .offsets = offsets.data(),
                        .base = warp_.local_memory()};
    for (Observer* observer : warp_.block().subscriptions.to(FrequentEvent::kAccess))
      observer->on_access(warp_, access);
  }
  // Slots are aligned to words and padded to them.
  for (std::uint32_t done = 0; done < size; done += 4) {
    std::byte* const word = warp_.local_memory() + interleaved(offset + done, lane);
    std::byte* const own = static_cast<std::byte*>(bytes) + done;
    std::byte* const to = kind == AccessKind::kRead ? own : word;
    const std::byte* const from = kind == AccessKind::kRead ? word : own;
    if (size - done >= 4) {
      std::memcpy(to, from, 4);
    } else {
      std::memcpy(to, from, size - done);
    }
  }
}

}  // namespace margay::exec
