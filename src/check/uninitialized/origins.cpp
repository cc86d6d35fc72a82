#include "check/uninitialized/origins.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/objects.h"
#include "exec/block.h"
#include "isa/tcgen05/product.h"

namespace margay::check {
namespace {

constexpr const char* kFillItFirst = "new memory is not zeroed: fill it with cudaMemset, a copy or a kernel first";

Finding explain_load(exec::Warp& warp, const exec::Access& access, unsigned lane) {
  const Place place = Place::of(warp, *access.instruction, lane);
  Finding finding{.kind = Kind::kUninitializedRead, .locations = {{"origin", place}}, .launch = place.origin};
  std::uint64_t offset = access.offsets[lane];
  std::string object = "a local variable";
  finding.hint = "give the variable a value on every path before it is read";
  if (access.allocation != nullptr) {
    object = Objects::of(*access.allocation).describe();
    Objects::of(*access.allocation).add_story_to(finding);
    finding.hint = kFillItFirst;
  } else if (access.space == ptx::Space::kShared) {
    const SharedObject shared = shared_object_at(warp.launch(), offset);
    object = shared.description;
    offset -= shared.offset;
    finding.hint =
        "shared memory starts with garbage in every block: write each element that is read, the spare ones too";
  }
  finding.message = "from unwritten bytes of " + object;
  finding.locations[0].label = access.space == ptx::Space::kLocal
                                   ? "reads the unwritten bytes"
                                   : fmt::format("reads the unwritten bytes, at offset {}", with_commas(offset));
  return finding;
}

Finding with_use(const Finding& origin, Taint taint, const Place& place, std::string_view use) {
  Finding finding = origin;
  finding.message =
      fmt::format("a value {}{} {}", taint.is_computed() && origin.kind == Kind::kUninitializedRead ? "computed " : "",
                  origin.message, use);
  finding.locations.insert(finding.locations.begin(), {"use", place, fmt::format("the value {}", use)});
  finding.identifying = 2;
  return finding;
}

}  // namespace

// CUB works on whole tiles, and lets what lies past the end of a partial one decide branches whose effects it drops.
std::optional<Finding> Origins::unless_excused(Key key, Finding finding) {
  if (!program::is_inside(key.first, hostcode::is_algorithm_library)) return finding;
  key.kind = finding.kind;
  finding.excused = true;
  finding.message = fmt::format("a value {} is not followed, since CUB or Thrust read it", finding.message);
  finding.hint.clear();
  reporter_.report(key, 1, [&] { return finding; });
  return std::nullopt;
}

Taint Origins::remember(const Key& key, const std::function<std::optional<Finding>()>& make) {
  const Lock lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  if (findings_.size() == Taint::kMostOrigins) {
    reporter_.caveat("origins", fmt::format("unwritten bytes were followed from only the first {} places",
                                            with_commas(Taint::kMostOrigins)));
    return known_[key];
  }
  std::optional<Finding> finding = make();
  if (!finding) return known_[key];
  findings_.push_back(std::move(*finding));
  return known_[key] = Taint::from_origin(findings_.size() - 1);
}

Taint Origins::of_load(exec::Warp& warp, const exec::Access& access, unsigned lane) {
  Key key{.first = warp.place_of(*access.instruction), .other = exec::lineage_of(warp.launch().origin.get())};
  if (access.allocation != nullptr) {
    const Place& made = Objects::of(*access.allocation).made;
    key.second = made.code;
    key.other += made.host_stack.hash() + 1;
  }
  return remember(key, [&]() -> std::optional<Finding> {
    Finding finding = explain_load(warp, access, lane);
    return access.allocation == nullptr ? unless_excused(key, std::move(finding)) : finding;
  });
}

Taint Origins::of_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event, isa::tcgen05::Cell cell) {
  // Not the key of of_load: a product may read unset shared memory too.
  const Key key{.second = warp.place_of(event.instruction), .other = exec::lineage_of(warp.launch().origin.get())};
  const auto explain = [&]() -> std::optional<Finding> {
    const Place place = Place::of(warp, event.instruction, event.issued.lane);
    const bool is_sum =
        event.product != nullptr && cell.column - event.product->d_cell.column < event.product->columns_of_strip();
    return Finding{.kind = Kind::kUninitializedRead,
                   .message = "from unwritten tensor memory",
                   .locations = {{"origin", place,
                                  fmt::format("reads lane {}, column {}, which is unwritten", cell.lane, cell.column)}},
                   .launch = place.origin,
                   .hint = is_sum ? "tcgen05.alloc does not clear its columns: make enable-input-d false in the first "
                                    "tcgen05.mma of each sum"
                                  : "tcgen05.alloc does not clear its columns: check the address against what "
                                    "tcgen05.mma, .st or .cp has written"};
  };
  return remember(key, explain).computed();
}

Taint Origins::of_argument(const sched::Operation& operation, const sched::Effect& effect, std::uint64_t offset) {
  const Place& place = Objects::place_of(operation);
  const Object& object = Objects::of(*effect.region.allocation);
  const Key key{.second = object.made.code, .other = (3 * place.host_stack.hash()) + object.made.host_stack.hash()};
  return remember(key, [&]() -> std::optional<Finding> {
    const std::string label = fmt::format("{} reads the unwritten bytes of {}, at offset {}", operation.action.call,
                                          effect.argument, with_commas(offset));
    Finding finding{.kind = Kind::kUninitializedRead,
                    .message = "from unwritten bytes of " + object.describe(),
                    .locations = {{"origin", place, label}},
                    .hint = kFillItFirst};
    object.add_story_to(finding);
    return finding;
  });
}

Taint Origins::of_register(exec::Warp& warp, const exec::Frame& frame, const program::Instruction& use, unsigned lane) {
  const Key key{.first = frame.place_of(use), .other = exec::lineage_of(warp.launch().origin.get())};
  return remember(key, [&]() -> std::optional<Finding> {
    // Most such registers are never used while they are unset, so there is nothing yet to count as excused.
    if (program::is_inside(key.first, hostcode::is_algorithm_library)) return std::nullopt;
    Place place = Place::of(warp, use, lane);
    place.code = key.first;
    return Finding{
        .kind = Kind::kUninitializedRead,
        .message = "from a variable that was never set",
        .locations = {{"origin", place, "reads the variable"}},
        .launch = place.origin,
        .hint = "give the variable a value first: a sum starts at zero, and `float sums[4] = {};` clears an array"};
  });
}

Taint Origins::of_destroyed(const sched::Operation& operation, const sched::Effect& effect) {
  const Place& place = Objects::place_of(operation);
  return remember({.other = place.host_stack.hash()}, [&]() -> std::optional<Finding> {
    return Finding{.kind = Kind::kUninitializedRead,
                   .message = fmt::format("from an input that {} has overwritten", operation.action.call),
                   .locations = {{"origin", place, fmt::format("uses {} as scratch memory", effect.argument)}},
                   .hint = "give the call a copy of the array if you need it afterwards"};
  });
}

Taint Origins::of_shuffle(exec::Warp& warp, const program::Instruction& shuffle, unsigned lane, unsigned source,
                          LaneMask members) {
  const Key key{.first = warp.place_of(shuffle), .other = exec::lineage_of(warp.launch().origin.get())};
  return remember(key, [&]() -> std::optional<Finding> {
    const Place place = Place::of(warp, shuffle, lane);
    Finding finding{.kind = Kind::kInvalidWarpMask,
                    .message = "that a shuffle took from a lane that was not taking part",
                    .locations = {{"origin", place,
                                   fmt::format("reads lane {}, and only lanes {:#010x} take part", source, members)}},
                    .launch = place.origin,
                    .hint =
                        "keep the whole warp in the shuffle and give the spare lanes a neutral value, or ignore what "
                        "comes from them"};
    return unless_excused(key, std::move(finding));
  });
}

Taint Origins::of_failed_cancel(exec::Warp& warp, const program::Instruction& request, unsigned lane) {
  const Key key{.first = warp.place_of(request), .other = exec::lineage_of(warp.launch().origin.get())};
  return remember(key, [&]() -> std::optional<Finding> {
    const Place place = Place::of(warp, request, lane);
    return Finding{.kind = Kind::kInvalidCancel,
                   .message = "from the block index of a try_cancel that failed",
                   .locations = {{"origin", place, "cancels nothing"}},
                   .launch = place.origin,
                   .hint = "test the response with query_cancel.is_canceled, and use its index only if that is true"};
  });
}

const Finding& Origins::origin_of(Taint taint) {
  const Lock lock(mutex_);
  return findings_[taint.origin()];
}

void Origins::report_unused(Taint taint, const Place& place, std::string_view when) {
  const Finding& origin = origin_of(taint);
  const std::string use = fmt::format("is still in device memory {}", when);
  if (origin.locations.front().place.on_device()) {
    report(taint, [&] { return place; }, use, 1);
    return;
  }
  // A library routine cannot be told to skip padding, so programs compute on it and ignore the results.
  const Key key{.kind = origin.kind, .other = ~std::uint64_t{taint.origin()}};
  reporter_.report(key, 1, [&] {
    Finding finding = with_use(origin, taint, place, use);
    finding.excused = true;
    return finding;
  });
}

void Origins::report(Taint taint, const std::function<Place()>& place, std::string_view use, std::uint64_t count) {
  const Finding& origin = origin_of(taint);
  const auto make = [&] { return with_use(origin, taint, place(), use); };
  Key key{.kind = origin.kind, .other = taint.origin() + 1};
  if (reporter_.report(key, count, make)) return;
  // The first use is hidden, but this one may not be.
  const Place here = place();
  key.first = here.code;
  key.other += here.host_stack.hash();
  reporter_.report(key, count, make);
}

}  // namespace margay::check
