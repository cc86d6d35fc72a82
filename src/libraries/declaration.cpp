#include "libraries/declaration.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/diagnostics.h"
#include "base/text.h"
#include "device/device.h"

namespace margay::libraries {
namespace {

using sched::Effect;

// Sizes come from the program, and one that overflows must not pass for a small one.
std::uint64_t saturating_product(std::uint64_t left, std::uint64_t right) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? UINT64_MAX : product;
}

std::uint64_t bytes_of(Size elements, Type type) {
  return saturating_product(elements < 0 ? -static_cast<std::uint64_t>(elements) : elements, size_of(type));
}

ptx::Type ptx_type_of(Type type) {
  switch (real_of(type)) {
    case Type::kFloat:
      return ptx::Type::kF32;
    case Type::kDouble:
      return ptx::Type::kF64;
    case Type::kHalf:
      return ptx::Type::kF16;
    case Type::kBfloat16:
      return ptx::Type::kBf16;
    default:
      constexpr ptx::Type kBySize[] = {ptx::Type::kB8, ptx::Type::kB16, ptx::Type::kB32, ptx::Type::kB64};
      return kBySize[std::countr_zero(size_of(real_of(type)))];
  }
}

Size batches_in_piece(const Layout& layout) {
  return layout.indirect || layout.stride.value == 0 ? 1 : layout.batches.value;
}

std::pair<Size, Size> rows_used(const Layout& layout, Size column) {
  if (!layout.part) return {0, layout.rows.value};
  const auto [first, end] = layout.part(column);
  return {std::max<Size>(first, 0), std::min(end, layout.rows.value)};
}

// Some adjacent columns, through all of a piece's batches.
void place_columns(Effect& effect, const Argument& argument, Address origin, Size column, Size columns) {
  const Layout& layout = argument.layout;
  const auto [first, end] = rows_used(layout, column);
  const Size batches = batches_in_piece(layout);
  sched::Region& region = effect.region;
  region.pitch = bytes_of(layout.leading.value, argument.type);
  region.slice_pitch = bytes_of(layout.stride.value, argument.type);
  region.address = origin + (column * region.pitch) + bytes_of(first, argument.type);
  if (layout.stride.value < 0) region.address = Address(region.address.value() - ((batches - 1) * region.slice_pitch));
  effect.extent = {bytes_of(std::max<Size>(end - first, 0), argument.type),
                   static_cast<std::uint64_t>(region.pitch == 0 ? 1 : columns), static_cast<std::uint64_t>(batches)};
}

Effect bounds_of(const Argument& argument, Address origin) {
  const Layout& layout = argument.layout;
  Effect bounds = {.use = argument.use, .element = ptx_type_of(argument.type)};
  if (layout.rows.value <= 0 || layout.columns.value <= 0 || layout.batches.value <= 0) return bounds;
  if (!layout.part) {
    place_columns(bounds, argument, origin, 0, layout.columns.value);
    return bounds;
  }
  std::uint64_t lowest = UINT64_MAX;
  std::uint64_t highest = 0;
  for (Size column = 0; column < layout.columns.value; ++column) {
    place_columns(bounds, argument, origin, column, 1);
    if (bounds.span() == 0) continue;
    const std::uint64_t start = bounds.region.address.value();
    lowest = std::min(lowest, start);
    highest = std::max(highest, start + std::min(bounds.span(), UINT64_MAX - start));
  }
  bounds.region = {.address = Address(lowest)};
  bounds.extent = {.width = highest > lowest ? highest - lowest : 0};
  return bounds;
}

// Says which element of a vector of indices is the first to be out of range, if any is.
std::string find_bad_index(const Argument& argument, const std::byte* first) {
  const auto& [base, count, offsets] = *argument.indices;
  const Layout& layout = argument.layout;
  const Size most = base + count.value - (offsets ? 0 : 1);
  for (Size batch = 0; batch < batches_in_piece(layout); ++batch) {
    Size least = base;
    for (Size i = batch * layout.stride.value; i < (batch * layout.stride.value) + layout.columns.value; ++i) {
      const Size value = argument.type == Type::kInt32 ? reinterpret_cast<const std::int32_t*>(first)[i]
                                                       : reinterpret_cast<const std::int64_t*>(first)[i];
      if (value < base || value > most) {
        return fmt::format("{}[{}] is {}, but {} = {} with a base of {} allows {} to {}", argument.name, i, value,
                           count.name, count.value, base, base, most);
      }
      if (value < least) return fmt::format("{}[{}] is {}, less than the offset before it", argument.name, i, value);
      if (offsets) least = value;
    }
  }
  return {};
}

// Finds a job's memory, argument by argument.
class Locator {
 public:
  explicit Locator(const Declaration& declared) : declared_(declared) {
    located.operands.places.resize(declared.arguments.size());
    // Scalars first, since they decide what else is read.
    for (const bool scalars : {true, false}) {
      for (int index = 0; index < std::ssize(declared.arguments); ++index) {
        if (declared.arguments[index].by_pointer_mode == scalars) locate(index);
      }
    }
  }

  Located located;
  std::vector<Effect> effects;  // if there are tools
  std::optional<Failure> fault;

 private:
  void locate(int index) {
    const Argument& argument = declared_.arguments[index];
    const Layout& layout = argument.layout;
    Operands::Place& place = located.operands.places[index];
    place.type = argument.type;
    if (argument.on_host) {
      place.first = argument.on_host.get();
      if (argument.host_result == nullptr) return;
      effects.push_back({.use = sched::Use::kWrite,
                         .region = {Address::of(place.first)},
                         .extent = {argument.scalar_bytes()},
                         .argument = argument.name,
                         .on_host = true});
      return;
    }
    sched::Use use = argument.use;
    if (const Operand scalar = argument.unread_if_zero;
        located.operands[scalar] != nullptr && located.operands.value(scalar) == 0.0) {
      if (use == sched::Use::kRead) return;
      use = sched::Use::kWrite;
    }
    if (!layout.indirect) {
      place.first = locate_piece(index, use, argument.address, 0);
      place.stride = layout.stride.value * static_cast<Size>(size_of(argument.type));
      return;
    }
    if (bounds_of(argument, argument.address).span() == 0) return;
    const std::byte* pointers = locate_pointers(argument);
    for (Size batch = 0; pointers != nullptr && batch < layout.batches.value; ++batch) {
      std::uint64_t pointer = 0;
      std::memcpy(&pointer, pointers + (batch * sizeof pointer), sizeof pointer);
      place.batches.push_back(locate_piece(index, use, Address(pointer), batch));
    }
  }

  const std::byte* locate_pointers(const Argument& argument) {
    const Dimension& count = argument.layout.batches;
    Effect effect = {.region = {argument.address},
                     .extent = {bytes_of(count.value, Type::kUint64)},
                     .element = ptx::Type::kU64,
                     .argument = argument.name,
                     .size = fmt::format("{} = {} pointers", count.name != nullptr ? count.name : "count", count.value),
                     .remedy = "the array of pointers must itself be in device memory: copy it there"};
    const bool reachable = reach(effect, sizeof(void*));
    effects.push_back(std::move(effect));
    return reachable ? effects.back().region.bytes() : nullptr;
  }

  // Null if it is empty, or not to be reached.
  std::byte* locate_piece(int index, sched::Use use, Address origin, Size batch) {
    const Argument& argument = declared_.arguments[index];
    Piece piece = {index, batch, bounds_of(argument, origin), origin};
    Effect& bounds = piece.bounds;
    if (bounds.span() == 0) return nullptr;
    bounds.use = use;
    bounds.destroys = argument.destroyed;
    bounds.argument = argument.layout.indirect ? fmt::format("{}[{}]", argument.name, batch) : argument.name;
    if (has_tools_) bounds.size = argument.layout.describe(argument.type);
    if (argument.by_pointer_mode)
      bounds.remedy = "the pointer mode is DEVICE: pass a device pointer, or set it to HOST";
    if (!reach(bounds, size_of(real_of(argument.type)))) {
      effects.push_back(std::move(bounds));
      return nullptr;
    }
    std::byte* first = bounds.region.bytes() - static_cast<std::ptrdiff_t>(bounds.region.address - origin);
    if (argument.indices && !fault) {
      bounds.bad_index = find_bad_index(argument, first);
      if (!bounds.bad_index.empty()) fault = {Status::kIllegalAddress, "finds that " + bounds.bad_index};
    }
    if (has_tools_) std::ranges::move(effects_of(argument, piece), std::back_inserter(effects));
    located.pieces.push_back(std::move(piece));
    return first;
  }

  bool reach(Effect& effect, std::size_t alignment) {
    const Address address = effect.region.address;
    effect.region.allocation = device::space().find(address);
    const memory::Allocation* holder = effect.region.allocation.get();
    const bool inside = holder != nullptr && effect.span() <= holder->reach - (address - holder->address);
    const bool aligned = address.value() % alignment == 0;
    if (inside && aligned) return true;
    if (fault) return false;
    const char* problem = inside              ? "which is not aligned to its elements"
                          : holder != nullptr ? "which runs past the end of its allocation"
                                              : "which is in no live device allocation";
    fault = {inside ? Status::kMisalignedAddress : Status::kIllegalAddress,
             fmt::format("{} {}, {} at {:#x}, {}", effect.writes() ? "writes" : "reads", effect.argument,
                         counted(effect.span(), "byte"), address.value(), problem)};
    return false;
  }

  const Declaration& declared_;
  const bool has_tools_ = !device::config().tools.empty();
};

}  // namespace

std::vector<Effect> effects_of(const Argument& argument, const Piece& piece) {
  if (!argument.layout.part) return {piece.bounds};
  std::vector<Effect> columns;
  for (Size column = 0; column < argument.layout.columns.value; ++column) {
    Effect effect = piece.bounds;
    place_columns(effect, argument, piece.origin, column, 1);
    if (effect.span() != 0) columns.push_back(std::move(effect));
  }
  return columns;
}

void prepare(const std::shared_ptr<const Declaration>& declared, sched::Gpu& gpu, sched::Action& action) {
  Locator locator(*declared);
  action.effects = std::move(locator.effects);
  if (!locator.fault) {
    const auto located = std::make_shared<const Located>(std::move(locator.located));
    action.body = [declared, located](const sched::Action&, std::uint64_t) { declared->body(located->operands); };
    if (!declared->allows_trial_run) return;
    action.dependents = [declared, located](const sched::RangeTest& is_defined) {
      return run_trial(*declared, *located, is_defined);
    };
    return;
  }
  action.body = [](const sched::Action&, std::uint64_t) {};
  // The memory checker reports it, and lets the program go on.
  if (device::space().exact()) return;
  Status none = Status::kSuccess;
  if (!gpu.sticky_error.compare_exchange_strong(none, locator.fault->status)) return;
  remark(fmt::format("{} fails with {}: it {}. `margay check` says more", action.call,
                     error_name(locator.fault->status), locator.fault->reason));
}

}  // namespace margay::libraries
