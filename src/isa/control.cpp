// Branches, calls and the ways in which a thread pauses or ends. Lowering reads labels and argument lists itself.
#include <array>

#include "isa/families.h"

namespace margay::isa {
namespace {

template <Kind Which>
std::optional<Form> transfer(Spelling& spelling) {
  spelling.take("uni");
  return Form{.kind = Which, .roles = std::vector(spelling.operands().size(), ignored())};
}

std::optional<Form> brx(Spelling& spelling) {
  spelling.take("uni");
  if (!spelling.take("idx")) return std::nullopt;
  return Form{.kind = Kind::kBranchIndexed, .roles = {source(ptx::Type::kU32), ignored()}};
}

std::optional<Form> nanosleep(Spelling& spelling) {
  if (spelling.take_type() != ptx::Type::kU32) return std::nullopt;
  return Form{.kind = Kind::kSleep, .roles = {source(ptx::Type::kU32)}};
}

// A dependent grid never starts before its prerequisite completes, which is one of the orders that PTX allows.
std::optional<Form> griddepcontrol(Spelling& spelling) {
  const bool waits = spelling.take("wait");
  if (!waits && !spelling.take("launch_dependents")) return std::nullopt;
  return Form{.kind = Kind::kGridDependency, .modes = waits ? 1U : 0U};
}

// Margay has no performance monitor to signal, and no register file to resize.
std::optional<Form> hardware_hint(Spelling& spelling) {
  spelling.take_prefixed("");
  return Form{.kind = Kind::kNothing, .roles = {ignored()}};
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"bra", transfer<Kind::kBranch>},
    {"brx", brx},
    {"call", transfer<Kind::kCall>, {Op::kCall}},
    {"ret", transfer<Kind::kReturn>},
    {"exit", transfer<Kind::kExit>},
    {"trap", transfer<Kind::kTrap>},
    {"brkpt", transfer<Kind::kTrap>},
    {"nanosleep", nanosleep},
    {"griddepcontrol", griddepcontrol},
    {"pmevent", hardware_hint},
    {"setmaxnreg", hardware_hint},
});

}  // namespace

std::span<const Opcode> control_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa
