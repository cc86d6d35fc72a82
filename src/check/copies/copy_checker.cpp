#include "check/copies/copy_checker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "check/objects.h"

namespace margay::check {
namespace {

// The rows of both ascend, so one pass through them finds all that they share.
std::uint64_t shared_bytes(const sched::Region& left, const sched::Region& right, const sched::Extent& extent) {
  const std::uint64_t rows = extent.height * extent.depth;
  std::uint64_t shared = 0;
  for (std::uint64_t i = 0, j = 0; i < rows && j < rows;) {
    const Address a = left.address + left.row_offset(extent, i);
    const Address b = right.address + right.row_offset(extent, j);
    shared += extent.width - std::min(extent.width, a < b ? b - a : a - b);
    ++(a < b ? i : j);
  }
  return shared;
}

class CopyChecker final : public sched::Tool {
 public:
  explicit CopyChecker(const Context& context) : reporter_(context.reporter) {}

  void on_operation(sched::Operation& operation) override {
    const sched::Action& action = operation.action;
    if (action.flow != sched::Action::Flow::kCopy) return;
    const sched::Region& from = action.effects.at(0).region;
    const sched::Region& to = action.effects.at(1).region;
    const sched::Extent& extent = action.effects.at(0).extent;
    if (from.address + from.span(extent) <= to.address || to.address + to.span(extent) <= from.address) return;
    const std::uint64_t shared = shared_bytes(from, to, extent);
    if (shared == 0) return;

    const bool onto_itself = from.address == to.address && shared == extent.bytes();
    const Place& place = Objects::place_of(operation);
    const Key key{
        .kind = Kind::kOverlappingCopy, .first = place.code, .other = place.host_stack.hash() + (onto_itself ? 1 : 0)};
    reporter_.report(key, 1, [&] {
      const bool forwards = from.address < to.address;
      Finding finding{
          .kind = Kind::kOverlappingCopy,
          .note = onto_itself,
          .message = fmt::format("{}'s source and destination share {} of {}", action.call, with_commas(shared),
                                 counted(extent.bytes(), "byte")),
          .locations = {{"copy", place,
                         fmt::format("moves the data {} {}",
                                     counted(forwards ? to.address - from.address : from.address - to.address, "byte"),
                                     forwards ? "up" : "down")}},
          .details = {"a GPU copies many parts at once, so some may be overwritten before they are read"},
          .hint = "CUDA has no memmove: copy through a second buffer"};
      if (onto_itself) {
        finding.locations[0].label = "copies the data onto itself";
        finding.details.clear();
        finding.hint = "leave the copy out when the two pointers are equal";
      }
      if (to.allocation) Objects::of(*to.allocation).add_story_to(finding);
      return finding;
    });
  }

 private:
  Reporter& reporter_;
};

}  // namespace

std::unique_ptr<sched::Tool> make_copy_checker(const Context& context) {
  return std::make_unique<CopyChecker>(context);
}

}  // namespace margay::check
