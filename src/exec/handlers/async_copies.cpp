// Issues asynchronous copies. Observers see a read and then the write of the same lanes, which is the copy; a write
// with no read before it is a fill with zeros or a store of registers. See exec/async_copies.h for when bytes move.
#include "exec/async_copies.h"

#include <fmt/core.h>

#include <cstring>

#include "exec/cluster.h"
#include "exec/handlers/handlers.h"
#include "exec/handlers/mbarriers.h"
#include "isa/asynchronous.h"
#include "isa/launch_control.h"

namespace margay::exec {
namespace {

using isa::AsyncModes;
using isa::AsyncOp;
using program::Instruction;
using ptx::Space;
using Addresses = PerLane<std::uint64_t>;

constexpr std::uint32_t kBulkAlignment = 16;

// Checks and announces the accesses of one instruction, and describes them as copies.
class Issue {
 public:
  Issue(Warp& warp, const Instruction& instruction) : warp_(warp), instruction_(instruction) {}

  std::uint64_t operand(unsigned index, unsigned lane) const {
    return instruction_.source(index).get(warp_.registers(), lane);
  }

  AsyncCopy blank(std::uint32_t bytes, std::uint32_t source_bytes) const {
    return {.place = warp_.place_of(instruction_),
            .block = &warp_.block(),
            .warp = warp_.index(),
            .bytes = bytes,
            .source_bytes = source_bytes};
  }

  // Adds those of `lanes` that are not at fault to the copy.
  void write(AsyncCopy& copy, const Addresses& to, LaneMask lanes, std::uint32_t alignment,
             std::optional<Space> space = std::nullopt) const {
    const bool reduces = instruction_.site->combine != nullptr;
    const AccessRequest request{.instruction = &instruction_,
                                .kind = reduces ? AccessKind::kAtomic : AccessKind::kWrite,
                                .space = space.value_or(instruction_.memory.space),
                                .bytes = copy.source_bytes != 0 ? copy.source_bytes : copy.bytes,
                                .alignment = alignment,
                                .order = reduces ? isa::Order::kRelaxed : isa::Order::kWeak,
                                .proxy = proxy()};
    const auto note = [&](const Access& access) {
      if (access.space != Space::kShared && access.space != Space::kGlobal) return;
      for (const unsigned lane : Lanes(access.lanes)) copy.pieces[lane].to = access.at(lane);
      if (access.allocation != nullptr) copy.keep_alive = access.allocation->storage;
      copy.lanes |= access.lanes;
    };
    access_lanes(warp_, request, to, lanes, note, [](unsigned) {});
    if (request.bytes < copy.bytes) write_zeros(copy, to);
  }

  // Gives `issue` one copy for each allocation that the lanes read.
  template <class Visit>
  void read_and_write(const AsyncCopy& shape, const Addresses& to, LaneMask lanes, std::uint32_t alignment,
                      Visit issue) const {
    const auto write_part = [&](const Access* read, LaneMask part) {
      AsyncCopy copy = shape;
      if (read != nullptr) {
        for (const unsigned lane : Lanes(part)) copy.pieces[lane].from = read->at(lane);
        if (read->allocation != nullptr) copy.keep_alive = read->allocation->storage;
      } else {
        copy.source_bytes = 0;
      }
      write(copy, to, part, alignment);
      issue(std::move(copy));
    };
    if (shape.source_bytes == 0) return write_part(nullptr, lanes);
    const Space space = AsyncModes::from(instruction_.modes).source_space;
    AccessRequest request{&instruction_, AccessKind::kRead, space, shape.source_bytes, alignment};
    request.proxy = proxy();
    access_lanes(
        warp_, request, addresses_in(warp_, instruction_, 1, space), lanes,
        [&](const Access& read) { write_part(&read, read.lanes); },
        [&](unsigned lane) { write_part(nullptr, lane_bit(lane)); });
  }

  void misuse(unsigned lane, std::string message) const {
    warp_.raise({FaultKind::kIllegalInstruction, Status::kIllegalInstruction, &instruction_, lane, std::move(message)});
  }

 private:
  isa::Proxy proxy() const {
    return AsyncModes::from(instruction_.modes).bulk ? isa::Proxy::kAsync : isa::Proxy::kGeneric;
  }

  void write_zeros(AsyncCopy& copy, Addresses to) const {
    for (std::uint64_t& address : to) address += copy.source_bytes;
    const AccessRequest request{&instruction_, AccessKind::kWrite, Space::kShared, copy.bytes - copy.source_bytes};
    access_lanes(
        warp_, request, to, copy.lanes, [](const Access&) {}, [&](unsigned lane) { copy.lanes &= ~lane_bit(lane); });
  }

  Warp& warp_;
  const Instruction& instruction_;
};

void copy(Warp& warp, const Instruction& instruction, LaneMask active, AsyncCopies& copies) {
  const Issue issue(warp, instruction);
  const auto bytes = static_cast<std::uint32_t>(issue.operand(2, first_lane(active)));
  if (bytes != 4 && bytes != 8 && bytes != 16)
    return issue.misuse(first_lane(active), "cp.async copies 4, 8 or 16 bytes");
  const bool unless = AsyncModes::from(instruction.modes).op == AsyncOp::kCopyUnless;
  const auto source_bytes_of = [&](unsigned lane) {
    if (instruction.source_count() < 4) return bytes;
    const auto operand = static_cast<std::uint32_t>(issue.operand(3, lane));
    if (unless) return operand != 0 ? 0 : bytes;
    return operand;
  };
  const Addresses to = addresses_in(warp, instruction, 0, Space::kShared);
  while (active != 0 && !warp.block().failure()) {
    const std::uint32_t source_bytes = source_bytes_of(first_lane(active));
    if (source_bytes > bytes) {
      return issue.misuse(first_lane(active),
                          fmt::format("a copy of {} bytes is told to read {}", bytes, source_bytes));
    }
    LaneMask alike = 0;
    for (const unsigned lane : Lanes(active)) alike |= source_bytes_of(lane) == source_bytes ? lane_bit(lane) : 0;
    issue.read_and_write(issue.blank(bytes, source_bytes), to, alike, bytes,
                         [&](AsyncCopy part) { copies.add_to_group(warp, false, std::move(part)); });
    active &= ~alike;
  }
}

void bulk_copy(Warp& warp, const Instruction& instruction, unsigned lane, AsyncCopies& copies) {
  const Issue issue(warp, instruction);
  const auto bytes = static_cast<std::uint32_t>(issue.operand(2, lane));
  if (bytes % kBulkAlignment != 0) {
    return issue.misuse(lane, fmt::format("a bulk copy's size, {}, is not a multiple of {}", bytes, kBulkAlignment));
  }
  if (bytes == 0) return;
  if (AsyncModes::from(instruction.modes).op == AsyncOp::kMaskedCopy) return issue_masked_copy(warp, instruction, lane);
  Addresses to = addresses_in(warp, instruction, 0, instruction.memory.space);
  const auto start = [&](auto visit) {
    issue.read_and_write(issue.blank(bytes, bytes), to, lane_bit(lane), kBulkAlignment, visit);
  };
  if (instruction.source_count() == 3) {
    return start([&](AsyncCopy part) { copies.add_to_group(warp, true, std::move(part)); });
  }

  std::uint64_t mbarrier = static_cast<std::uint32_t>(issue.operand(3, lane));
  const auto complete = [&](AsyncCopy part) {
    complete_on_mbarrier(warp, Space::kShared, mbarrier, lane, std::move(part));
  };
  if (instruction.source_count() == 4) return start(complete);
  for (const unsigned rank : Lanes(static_cast<std::uint16_t>(issue.operand(4, lane)))) {
    to[lane] = in_block(to[lane], rank);
    mbarrier = in_block(mbarrier, rank);
    start(complete);
  }
}

void store_asynchronously(Warp& warp, const Instruction& instruction, unsigned lane) {
  const Issue issue(warp, instruction);
  const isa::MemoryForm& memory = instruction.memory;
  const auto values = std::make_shared<std::array<std::uint64_t, 2>>();
  auto* const bytes = reinterpret_cast<std::byte*>(values->data());
  const unsigned given = instruction.source_count() - 2;
  for (unsigned i = 0; i < given; ++i) {
    const std::uint64_t value = issue.operand(1 + i, lane);
    std::memcpy(bytes + (std::size_t{i} * memory.element_bytes), &value, memory.element_bytes);
  }
  AsyncCopy part = issue.blank(memory.bytes(), memory.bytes());
  part.pieces[lane].from = bytes;
  issue.write(part, addresses_in(warp, instruction, 0, memory.space), lane_bit(lane), memory.bytes());
  part.keep_alive = values;
  const std::uint64_t mbarrier = addresses_in(warp, instruction, given + 1, memory.space)[lane];
  complete_on_mbarrier(warp, memory.space, mbarrier, lane, std::move(part));
}

// The request is decided at once. Only its response is late.
void try_cancel(Warp& warp, const Instruction& instruction, unsigned lane) {
  const Issue issue(warp, instruction);
  const Space space = instruction.memory.space;
  Addresses to = addresses_in(warp, instruction, 0, space);
  std::uint64_t mbarrier = addresses_in(warp, instruction, 1, space)[lane];
  if (space == Space::kGeneric && (space_of(to[lane]) != Space::kShared || space_of(mbarrier) != Space::kShared))
    return issue.misuse(lane, "the response or the mbarrier of try_cancel is not in shared memory");

  const Cluster& cluster = warp.block().cluster();
  const std::optional<std::uint64_t> rank = warp.environment().cancel_cluster(warp.launch());
  const auto response = std::make_shared<isa::CancelResponse>(
      isa::CancelResponse::of(rank ? std::optional(cluster.first_block_of(*rank)) : std::nullopt));
  const auto respond = [&] {
    for (Observer* observer : warp.environment().observers)
      observer->on_cancel_response(warp, instruction, lane, rank.has_value());
    AsyncCopy part = issue.blank(sizeof *response, sizeof *response);
    part.pieces[lane].from = reinterpret_cast<const std::byte*>(response.get());
    issue.write(part, to, lane_bit(lane), sizeof *response, Space::kShared);
    part.keep_alive = response;
    if (!warp.block().failure()) complete_on_mbarrier(warp, Space::kShared, mbarrier, lane, std::move(part));
  };
  // The low half of a generic address is its place in shared memory.
  to[lane] = static_cast<std::uint32_t>(to[lane]);
  mbarrier = static_cast<std::uint32_t>(mbarrier);
  if (!AsyncModes::from(instruction.modes).multicast) return respond();
  for (unsigned member = 0; member < cluster.size() && !warp.block().failure(); ++member) {
    to[lane] = in_block(to[lane], member);
    mbarrier = in_block(mbarrier, member);
    respond();
  }
}

void fill(Warp& warp, const Instruction& instruction, LaneMask active) {
  constexpr std::uint32_t kUnit = 8;
  constexpr std::uint64_t kMostBytes = 1 << 24;
  const Issue issue(warp, instruction);
  const Addresses to = addresses_in(warp, instruction, 0, instruction.memory.space);
  for (const unsigned lane : Lanes(active)) {
    const std::uint64_t bytes = issue.operand(1, lane);
    if (bytes % kUnit != 0 || bytes > kMostBytes) {
      return issue.misuse(lane, fmt::format("st.bulk's size, {}, is not a multiple of 8 up to 16 MiB", bytes));
    }
    const auto clear = [&](const Access& access) {
      if (access.space != Space::kShared) return issue.misuse(lane, "st.bulk writes only shared memory");
      std::memset(access.at(lane), 0, bytes);
    };
    const AccessRequest request{&instruction, AccessKind::kWrite, instruction.memory.space,
                                static_cast<std::uint32_t>(bytes), kUnit};
    if (bytes != 0) access_lanes(warp, request, to, lane_bit(lane), clear, [](unsigned) {});
    if (warp.block().failure()) return;
  }
}

After async_copy(Warp& warp, const Instruction& instruction, LaneMask active) {
  const AsyncModes modes = AsyncModes::from(instruction.modes);
  AsyncCopies& copies = warp.block().cluster().started_async_copies();
  if (modes.op >= AsyncOp::kCommit) {
    for (Observer* observer : warp.environment().observers) observer->on_async_group(warp, instruction, active);
  }
  switch (modes.op) {
    case AsyncOp::kCommit:
      copies.commit(warp, modes.bulk, active);
      return After::kContinue;
    case AsyncOp::kWaitAll:
      copies.commit(warp, modes.bulk, active);
      copies.wait(warp, modes.bulk, active, 0);
      return After::kContinue;
    case AsyncOp::kWait:
      copies.wait(warp, modes.bulk, active, instruction.source(0).get(warp.registers(), first_lane(active)));
      return After::kContinue;
    case AsyncOp::kCopy:
    case AsyncOp::kCopyUnless:
      copy(warp, instruction, active, copies);
      return warp.block().failure() ? After::kFail : After::kContinue;
    case AsyncOp::kFill:
      fill(warp, instruction, active);
      return warp.block().failure() ? After::kFail : After::kContinue;
    case AsyncOp::kTensorCopy:
      issue_tensor_copies(warp, instruction, active);
      return warp.block().failure() ? After::kFail : signal(warp);
    case AsyncOp::kBulkCopy:
    case AsyncOp::kMaskedCopy:
    case AsyncOp::kStore:
    case AsyncOp::kCancel:
      break;
  }
  for (const unsigned lane : Lanes(active)) {
    if (modes.op == AsyncOp::kStore) {
      store_asynchronously(warp, instruction, lane);
    } else if (modes.op == AsyncOp::kCancel) {
      try_cancel(warp, instruction, lane);
    } else {
      bulk_copy(warp, instruction, lane, copies);
    }
    if (warp.block().failure()) return After::kFail;
  }
  return signal(warp);
}

}  // namespace

void add_async_copy_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kAsyncCopy, async_copy);
}

}  // namespace margay::exec
