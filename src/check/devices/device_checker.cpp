#include "check/devices/device_checker.h"

#include <fmt/core.h>

#include "base/text.h"
#include "check/objects.h"
#include "exec/block.h"

namespace margay::check {
namespace {

std::string remedy_for(const memory::Allocation& allocation, int user) {
  const std::string first = fmt::format("call cudaSetDevice({}) before the launch, or ", allocation.device);
  if (allocation.kind == memory::Kind::kMapped) return fmt::format("give device {} access with cuMemSetAccess", user);
  if (allocation.granted) {
    return first +
           fmt::format("give device {} access with cudaMemPoolSetAccess: peer access does not cover pools", user);
  }
  return first + fmt::format("cudaDeviceEnablePeerAccess({}, 0) while device {} is current", allocation.device, user);
}

class DeviceChecker final : public sched::Tool {
 public:
  explicit DeviceChecker(const Context& context) : reporter_(context.reporter) {}

  void on_access(exec::Warp& warp, const exec::Access& access) override {
    const memory::Allocation* const allocation = access.allocation;
    const sched::Gpu& gpu = static_cast<const sched::Grid&>(warp.launch()).gpu();
    if (gpu.device_count == 1) return unsubscribe(warp, exec::FrequentEvent::kAccess);
    if (allocation == nullptr) return;
    if (warp.environment().space.is_reachable(*allocation, gpu.ordinal)) return;
    const Place place = Place::of(warp, *access.instruction, first_lane(access.lanes));
    reporter_.report({.kind = Kind::kWrongDevice, .first = place.code}, lane_count(access.lanes), [&] {
      const bool writes = access.kind != exec::AccessKind::kRead;
      const Object& object = Objects::of(*allocation);
      Finding finding{
          .kind = Kind::kWrongDevice,
          .message = fmt::format("a kernel on device {} {} {} on device {}, to which it has no access", gpu.ordinal,
                                 writes ? "writes" : "reads", object.describe(), allocation->device),
          .locations = {{writes ? "write" : "read", place, fmt::format("runs on device {}", gpu.ordinal)}},
          .details = {"a GPU fails the kernel with cudaErrorIllegalAddress"},
          .hint = remedy_for(*allocation, gpu.ordinal)};
      object.add_story_to(finding);
      return finding;
    });
  }

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind != sched::FailureKind::kWrongDevice) return;
    const Place place = Place::of_host();
    reporter_.report({.kind = Kind::kWrongDevice, .other = place.host_stack.hash()}, 1, [&] {
      return Finding{.kind = Kind::kWrongDevice,
                     .message = call.failure.reason,
                     .locations = {{"call", place, fmt::format("refused with {}", error_name(call.failure.status))}},
                     .hint = call.failure.remedy};
    });
  }

 private:
  Reporter& reporter_;
};

}  // namespace

std::unique_ptr<sched::Tool> make_device_checker(const Context& context) {
  return std::make_unique<DeviceChecker>(context);
}

}  // namespace margay::check
