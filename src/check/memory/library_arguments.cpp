#include "check/memory/library_arguments.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/memory/explain.h"

namespace margay::check {
namespace {

Finding explain_argument(Kind kind, const BadAccess& access, const sched::Effect& effect, const Object* object) {
  Finding finding = explain_global(access, object);
  if (kind == Kind::kMisalignedAccess) {
    finding.kind = kind;
    finding.message =
        fmt::format("{} is at an address that is not a multiple of {}", access.subject, size_of(effect.element));
    finding.hint = "an array must be aligned to its elements: check the offset that was added to the pointer";
  } else if (kind == Kind::kHostPointer) {
    finding.hint =
        effect.remedy.empty() ? "the call takes a device pointer here: copy the data to device memory" : effect.remedy;
  } else if (kind == Kind::kOutOfBounds && object != nullptr) {
    finding.hint =
        "compare the sizes with the allocation: they count elements, and matrices are stored by columns unless the "
        "call says otherwise";
  }
  finding.locations[0].label = fmt::format("{} is {}", effect.argument, effect.size);
  finding.details.emplace_back("margay leaves the call's work undone");
  return finding;
}

Finding explain_index(const Place& place, std::string_view call, const sched::Effect& effect) {
  return {.kind = Kind::kOutOfBounds,
          .message = fmt::format("in {}, {}", call, effect.bad_index),
          .locations = {{"read", place, fmt::format("{} is {}", effect.argument, effect.size)}},
          .details = {"margay leaves the call's work undone"},
          .hint = "check that the array is filled before the call, and whether its numbers count from 0 or from 1"};
}

}  // namespace

void check_argument(Reporter& reporter, const Objects& objects, const sched::Operation& operation,
                    const sched::Effect& effect) {
  if (effect.on_host || effect.span() == 0) return;
  const Address address = effect.region.address;
  const bool inside = effect.fits() && !effect.region.allocation->released;
  const bool bad_index = !effect.bad_index.empty();
  if (inside && address.value() % size_of(effect.element) == 0 && !bad_index) return;

  const ObjectPtr object = objects.around(address);
  const Kind kind = inside ? Kind::kMisalignedAccess : classify_global(address, object.get());
  const Place& place = Objects::place_of(operation);
  // The matrices of one array of pointers make one finding.
  const std::string_view name = std::string_view(effect.argument).substr(0, effect.argument.find('['));
  const Key key{.kind = kind, .other = place.host_stack.hash() + std::hash<std::string_view>()(name)};
  if (bad_index) {
    reporter.report({.kind = Kind::kOutOfBounds, .other = key.other}, 1,
                    [&] { return explain_index(place, operation.action.call, effect); });
    return;
  }
  reporter.report(key, 1, [&] {
    const std::string subject =
        fmt::format("{}'s {} of {} ({})", operation.action.call, effect.writes() ? "write" : "read", effect.argument,
                    counted(effect.span(), "byte"));
    return explain_argument(kind, {place, subject, effect.writes(), address.value(), effect.span()}, effect,
                            object.get());
  });
}

void report_pointer_mode(Reporter& reporter, const Objects& objects, const sched::FailedCall& call) {
  const Place place = Place::of_caller();
  reporter.report({.kind = Kind::kDevicePointerOnHost, .other = place.host_stack.hash()}, 1, [&] {
    Finding finding = {
        .kind = Kind::kDevicePointerOnHost,
        .message = fmt::format("in {}, {}", call.name, call.failure.reason),
        .locations = {{call.writes ? "write" : "read", place, "the pointer mode is HOST"}},
        .details = {fmt::format("the call returns {} here; with a GPU it may crash", call.library_status)},
        .hint = call.failure.remedy};
    if (const ObjectPtr object = objects.around(call.address)) object->add_story_to(finding);
    return finding;
  });
}

}  // namespace margay::check
