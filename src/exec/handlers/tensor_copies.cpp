// Issues tensor copies and masked ones, and changes tensor maps. Observers see the read of the map, and then for each
// run of the box a read and a write, as of any other asynchronous copy.
#include <fmt/core.h>

#include <cstring>

#include "base/text.h"
#include "exec/cluster.h"
#include "exec/handlers/handlers.h"
#include "exec/handlers/mbarriers.h"
#include "isa/tensor/box.h"
#include "isa/tensor/instructions.h"

namespace margay::exec {
namespace {

namespace tensor = isa::tensor;
using program::Instruction;
using ptx::Space;

// One side of a copy. Its runs mostly lie in one region, which with no observer is looked up once.
class Side {
 public:
  Side(Warp& warp, const AccessRequest& request, unsigned lane, TensorRuns& copy)
      : warp_(warp), request_(request), lane_(lane), copy_(copy) {}

  // Null if the access is at fault.
  std::byte* reach(std::uint64_t address, std::uint32_t bytes) {
    const std::uint64_t offset = address - region_.origin;
    if (offset >= region_.begin && offset < region_.end && bytes <= region_.end - offset) return region_.base + offset;
    request_.bytes = bytes;
    addresses_[lane_] = address;
    std::byte* found = nullptr;
    const auto note = [&](const Access& access) {
      found = access.at(lane_);
      if (!warp_.environment().observed()) region_ = locate(warp_, request_, address, lane_);
      if (access.allocation == nullptr || std::ranges::count(copy_.allocations, access.allocation) != 0) return;
      copy_.allocations.push_back(access.allocation);
      copy_.storage.push_back(access.allocation->storage);
    };
    access_lanes(warp_, request_, addresses_, lane_bit(lane_), note, [](unsigned) {});
    return found;
  }

 private:
  Warp& warp_;
  AccessRequest request_;
  unsigned lane_;
  TensorRuns& copy_;
  PerLane<std::uint64_t> addresses_{};
  Region region_;
};

class TensorCopy {
 public:
  // One copy for all of `lanes`.
  TensorCopy(Warp& warp, const Instruction& instruction, LaneMask lanes)
      : warp_(warp),
        instruction_(instruction),
        lanes_(lanes),
        lane_(first_lane(lanes)),
        modes_(isa::AsyncModes::from(instruction.modes)) {}

  void issue() {
    const bool stores = modes_.source_space == Space::kShared;
    const unsigned map_operand = stores ? 0 : 1;
    const unsigned after_coordinates = map_operand + 1 + modes_.coordinates();
    const auto shared = static_cast<std::uint32_t>(operand(stores ? after_coordinates : 0));
    box_ = {.rank = modes_.rank, .mode = modes_.mode, .stores = stores, .shared = shared};
    for (unsigned i = 0; i < modes_.coordinates(); ++i)
      box_.corner[i] = static_cast<std::int32_t>(operand(map_operand + 1 + i));
    for (unsigned i = 0; !stores && i < modes_.offsets(); ++i) {
      box_.offsets[i] = static_cast<std::uint16_t>(operand(after_coordinates + 1 + i));
    }
    if (!read_map(operand(map_operand)) || !is_legal()) return;
    runs_ = runs_of(map_, box_);
    if (stores) return warp_.block().cluster().started_async_copies().add_to_group(warp_, true, describe(std::nullopt));

    const auto mbarrier = static_cast<std::uint32_t>(operand(after_coordinates));
    if (!modes_.multicast) return complete_on_mbarrier(warp_, Space::kShared, mbarrier, lane_, describe(std::nullopt));
    for (const unsigned rank : Lanes(static_cast<std::uint16_t>(operand(instruction_.source_count() - 1)))) {
      const unsigned told =
          rank_of_mbarrier(rank, rank_named_by(mbarrier, warp_.block().rank_in_cluster()), modes_.pair);
      complete_on_mbarrier(warp_, Space::kShared, in_block(mbarrier, told), lane_, describe(rank));
      if (warp_.block().failure()) return;
    }
  }

 private:
  std::uint64_t operand(unsigned index) const { return instruction_.source(index).get(warp_.registers(), lane_); }

  // Whatever a tool says, the kernel fails: its mbarrier would never get the bytes.
  bool reject(FaultKind kind, Status status, std::string message, std::string remedy) const {
    const Fault fault{.kind = kind,
                      .status = status,
                      .instruction = &instruction_,
                      .lane = lane_,
                      .message = std::move(message),
                      .remedy = std::move(remedy)};
    warp_.raise(fault);
    return false;
  }

  bool read_map(std::uint64_t address) {
    if (const Space space = space_of(address); space == Space::kLocal || space == Space::kShared) {
      return reject(FaultKind::kIllegalInstruction, Status::kIllegalAddress,
                    fmt::format("a tensor copy's map is in {} memory", to_string(space)),
                    "declare the kernel's parameter `const __grid_constant__ CUtensorMap`, and pass its address on; or "
                    "keep the map in global or constant memory");
    }
    const AccessRequest request{.instruction = &instruction_,
                                .bytes = sizeof map_,
                                .alignment = tensor::kMapAlignment,
                                .proxy = isa::Proxy::kTensorMap};
    return read_lane(warp_, request, address, lane_, &map_);
  }

  bool is_legal() const {
    const auto illegal = [&](std::string message, std::string remedy) {
      return reject(FaultKind::kIllegalInstruction, Status::kIllegalInstruction, std::move(message), std::move(remedy));
    };
    std::optional<std::string> defect = map_.defect();
    if (!defect && !fits_a_block(map_)) defect = "the box is larger than shared memory";
    if (defect) {
      return illegal("a tensor copy's map is not valid: " + *defect,
                     "check the result of cuTensorMapEncodeTiled, and the values that tensormap.replace is given");
    }
    if (defect = defect_of(map_, box_); defect) {
      return illegal("a tensor copy is illegal: " + *defect, "make the instruction and its coordinates fit the map");
    }
    if (modes_.reduces && map_.reduction(instruction_.memory.atomic) == nullptr) {
      return illegal("a tensor copy's reduction does not exist for the type of its map",
                     "give the map a type that the operation takes");
    }
    if (const std::uint32_t past = box_.shared % tensor::kBoxAlignment; past != 0) {
      return reject(FaultKind::kMisalignedBox, Status::kMisalignedAddress,
                    fmt::format("a tensor copy's box in shared memory is {} past a multiple of {}",
                                counted(past, "byte"), tensor::kBoxAlignment),
                    "declare the tile alignas(128), or alignas(1024) if it is swizzled, and keep each stage so");
    }
    constexpr unsigned kChunkBits = 8 * tensor::kChunkBytes;
    if (box_.corner[0] * map_.cell_bits() % kChunkBits != 0) {
      return reject(
          FaultKind::kMisalignedBox, Status::kIllegalInstruction,
          fmt::format("a tensor copy's box starts at element {} of its row, which is not on a multiple of 16 bytes",
                      box_.corner[0]),
          fmt::format("make the first coordinate a multiple of {}", kChunkBits / map_.cell_bits()));
    }
    return true;
  }

  // Checks and announces the runs. `rank` is the block that a multicast writes to.
  AsyncCopy describe(std::optional<unsigned> rank) const {
    const auto copy = std::make_shared<TensorRuns>();
    copy->fill = map_.fills_with_nan != 0 ? tensor::kNanFill : 0;
    copy->rounds_to_tf32 = !box_.stores && map_.rounds_to_tf32();
    copy->combine = modes_.reduces ? map_.reduction(instruction_.memory.atomic) : nullptr;
    copy->packs_six_bit_values = box_.stores && map_.element == tensor::Element::kB6Padded;
    copy->element_bytes = map_.element_bits() / 8;
    copy->runs.reserve(runs_.size());
    Side source(warp_, {.instruction = &instruction_, .space = modes_.source_space, .proxy = isa::Proxy::kAsync}, lane_,
                *copy);
    Side destination(warp_,
                     {.instruction = &instruction_,
                      .kind = modes_.reduces ? AccessKind::kAtomic : AccessKind::kWrite,
                      .space = instruction_.memory.space,
                      .order = modes_.reduces ? isa::Order::kRelaxed : isa::Order::kWeak,
                      .proxy = isa::Proxy::kAsync},
                     lane_, *copy);
    std::uint32_t bytes = 0;
    for (const tensor::Run& run : runs_) {
      bytes += run.bytes;
      if ((box_.stores && !run.inside) || warp_.block().failure()) continue;
      const std::uint64_t shared = rank ? in_block(run.shared, *rank) : run.shared;
      const std::uint32_t read = copy->packs_six_bit_values ? tensor::kChunkBytes : run.bytes;
      const std::byte* const from = run.inside ? source.reach(box_.stores ? shared : run.global, read) : nullptr;
      if (warp_.block().failure()) continue;
      std::byte* const to = destination.reach(box_.stores ? run.global : shared, run.bytes);
      if (to != nullptr && (from != nullptr || !box_.stores)) copy->runs.push_back({to, from, run.bytes});
    }
    return {.place = warp_.place_of(instruction_),
            .block = &warp_.block(),
            .warp = warp_.index(),
            .lanes = lanes_,
            .bytes = bytes,
            .tensor = copy};
  }

  Warp& warp_;
  const Instruction& instruction_;
  LaneMask lanes_;
  unsigned lane_;
  isa::AsyncModes modes_;
  tensor::Map map_;
  tensor::Box box_;
  std::vector<tensor::Run> runs_;
};

After change_tensor_map(Warp& warp, const Instruction& instruction, LaneMask active) {
  const tensor::MapModes modes = tensor::MapModes::from(instruction.modes);
  const AccessRequest write{&instruction, AccessKind::kWrite, instruction.memory.space, sizeof(tensor::Map),
                            tensor::kMapAlignment};
  const PerLane<std::uint64_t> addresses = addresses_in(warp, instruction, 0, write.space);
  if (modes.publishes) {
    const unsigned lane = first_lane(active);
    const AccessRequest read{&instruction, AccessKind::kRead, Space::kShared, write.bytes, write.alignment};
    tensor::Map map;
    if (!read_lane(warp, read, addresses_in(warp, instruction, 1, Space::kShared)[lane], lane, &map) ||
        !write_lane(warp, write, addresses[lane], lane, &map)) {
      return After::kFail;
    }
    for (Observer* observer : warp.environment().observers) observer->on_proxy_fence(warp, instruction, active);
    return After::kContinue;
  }
  const auto replace = [&](const Access& access) {
    for (const unsigned lane : Lanes(access.lanes)) {
      const auto operand = [&](unsigned index) { return instruction.source(index).get(warp.registers(), lane); };
      tensor::Map map;
      copy_from(access, lane, &map);
      map.replace(modes.field, operand(1), operand(instruction.source_count() - 1));
      copy_to(access, lane, &map);
    }
  };
  return access_lanes(warp, write, addresses, active, replace, [](unsigned) {}) ? After::kContinue : After::kFail;
}

}  // namespace

// CUTLASS lets a whole warp issue each store. Lanes that store the same box to the same place do what one would.
void issue_tensor_copies(Warp& warp, const Instruction& instruction, LaneMask active) {
  const auto modes = isa::AsyncModes::from(instruction.modes);
  const bool is_idempotent = modes.source_space == Space::kShared && !modes.reduces;
  const std::span operands(instruction.operands, instruction.operand_count);
  while (active != 0 && !warp.block().failure()) {
    const unsigned first = first_lane(active);
    LaneMask alike = lane_bit(first);
    for (const unsigned lane : Lanes(is_idempotent ? active : 0)) {
      const auto same = [&](const isa::Operand& row) {
        return row.get(warp.registers(), lane) == row.get(warp.registers(), first);
      };
      if (std::ranges::all_of(operands, same)) alike |= lane_bit(lane);
    }
    TensorCopy(warp, instruction, alike).issue();
    active &= ~alike;
  }
}

void issue_masked_copy(Warp& warp, const Instruction& instruction, unsigned lane) {
  const auto operand = [&](unsigned index) { return instruction.source(index).get(warp.registers(), lane); };
  const std::uint64_t to = operand(0);
  const auto from = static_cast<std::uint32_t>(operand(1));
  const auto bytes = static_cast<std::uint32_t>(operand(2));
  if ((to | from) % tensor::kChunkBytes != 0) {
    warp.raise({.kind = FaultKind::kMisalignedBox,
                .status = Status::kMisalignedAddress,
                .instruction = &instruction,
                .lane = lane,
                .message = "an address of a bulk copy is not a multiple of 16",
                .remedy = "align its source and its destination to 16 bytes"});
    return;
  }
  const auto copy = std::make_shared<TensorRuns>();
  Side source(warp, {.instruction = &instruction, .space = Space::kShared, .proxy = isa::Proxy::kAsync}, lane, *copy);
  Side destination(
      warp,
      {.instruction = &instruction, .kind = AccessKind::kWrite, .space = Space::kGlobal, .proxy = isa::Proxy::kAsync},
      lane, *copy);
  const auto is_copied = [mask = operand(3)](std::uint32_t byte) {
    return (mask >> (byte % tensor::kChunkBytes) & 1) != 0;
  };
  for (std::uint32_t first = 0; first < bytes && !warp.block().failure(); ++first) {
    std::uint32_t count = 0;
    while (first + count < bytes && is_copied(first + count)) ++count;
    const std::byte* const read = count != 0 ? source.reach(from + first, count) : nullptr;
    std::byte* const written = read != nullptr ? destination.reach(to + first, count) : nullptr;
    if (written != nullptr) copy->runs.push_back({written, read, count});
    first += count;
  }
  warp.block().cluster().started_async_copies().add_to_group(warp, true,
                                                             {.place = warp.place_of(instruction),
                                                              .block = &warp.block(),
                                                              .warp = warp.index(),
                                                              .lanes = lane_bit(lane),
                                                              .bytes = bytes,
                                                              .tensor = copy});
}

void add_tensor_map_handlers(HandlerRegistry& registry) {
  registry.add(isa::Kind::kTensorMap, change_tensor_map);
}

}  // namespace margay::exec
