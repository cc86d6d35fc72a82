#include "isa/memory.h"

#include <array>

#include "isa/families.h"

namespace margay::isa {
namespace {

using ptx::Space;
using ptx::Type;

// The widest access in PTX is .v8.b32 or .v4.b64.
constexpr unsigned kWidestAccess = 32;

std::optional<Form> load_or_store(Spelling& spelling) {
  const bool is_store = spelling.opcode() == "st";
  Form form{.kind = is_store ? Kind::kStore : Kind::kLoad, .flow = Flow::kCopy};
  form.memory = take_memory_modifiers(spelling, Order::kWeak);
  if (!take_element_type(spelling, form.memory) || form.memory.bytes() > kWidestAccess) return std::nullopt;
  if (form.memory.order == Order::kRelease) spelling.take("async");  // it may complete at once
  const Type type = form.memory.type;
  form.roles = is_store ? std::vector{address(), source(type)} : std::vector{result(type), address()};
  form.rows = form.memory.elements + 1U;
  ignore_cache_policy(spelling, form);
  return form;
}

// Margay has one view of memory, so a fence between proxies matters only to the checkers. Its Modes are the Proxy that
// it orders against the generic one. One that acquires a tensor map has the address as its source.
std::optional<Form> proxy_fence(Spelling& spelling) {
  Form form{.kind = Kind::kProxyFence, .modes = static_cast<Modes>(Proxy::kAsync)};
  if (spelling.take("tensormap::generic")) {
    form.modes = static_cast<Modes>(Proxy::kTensorMap);
    form.memory = take_memory_modifiers(spelling, Order::kRelease);
    if (form.memory.order == Order::kAcquire) form.roles = {address(), ignored()};
    return form;
  }
  if (spelling.take("alias")) form.kind = Kind::kNothing;
  if (form.kind != Kind::kNothing && !spelling.take_prefixed("async")) return std::nullopt;
  form.memory = take_memory_modifiers(spelling, Order::kWeak);
  if (spelling.take_prefixed("sync_restrict::")) form.memory.space = Space::kShared;
  return form;
}

std::optional<Form> fence(Spelling& spelling) {
  if (spelling.take("proxy")) return proxy_fence(spelling);
  spelling.take("gl");
  const bool is_restricted = spelling.take("mbarrier_init") || spelling.take_prefixed("sync_restrict::");
  const Order otherwise = spelling.opcode() == "membar" ? Order::kSc : Order::kAcqRel;
  Form form{.kind = Kind::kFence, .memory = take_memory_modifiers(spelling, otherwise)};
  if (is_restricted) form.memory.space = Space::kShared;
  return form;
}

Form address_form(AddressOp op, Space space, std::vector<Role> roles) {
  return {.kind = Kind::kAddressSpace,
          .roles = std::move(roles),
          .modes = static_cast<Modes>(op),
          .flow = Flow::kCopy,
          .memory = {.space = space}};
}

std::optional<Form> cvta(Spelling& spelling) {
  const AddressOp op = spelling.take("to") ? AddressOp::kFromGeneric : AddressOp::kToGeneric;
  const std::optional<Space> space = spelling.take_space();
  const std::optional<Type> type = spelling.take_type();
  if (!space || (type != Type::kU64 && type != Type::kU32)) return std::nullopt;
  return address_form(op, *space, {result(*type), source(*type)});
}

std::optional<Form> isspacep(Spelling& spelling) {
  const std::vector roles = {result(Type::kPred), source(Type::kU64)};
  if (spelling.take("shared::cluster")) return address_form(AddressOp::kIsClusterSpace, Space::kShared, roles);
  const std::optional<Space> space = spelling.take_space();
  if (!space) return std::nullopt;
  return address_form(AddressOp::kIsSpace, *space, roles);
}

std::optional<Form> cluster_address(Spelling& spelling) {
  const Space space = spelling.take("shared::cluster") ? Space::kShared : Space::kGeneric;
  const std::optional<Type> type = spelling.take_type();
  if (type != Type::kU64 && type != Type::kU32) return std::nullopt;
  Form form = spelling.opcode() == "mapa"
                  ? address_form(AddressOp::kMapToRank, space, {result(*type), source(*type), source(Type::kU32)})
                  : address_form(AddressOp::kGetRank, space, {result(Type::kU32), source(*type)});
  form.hardware = Hardware::kClusters;
  form.capability = 90;
  return form;
}

std::optional<Form> stack(Spelling& spelling) {
  const std::optional<Type> type = spelling.take_type();
  if (type != Type::kU64 && type != Type::kU32) return std::nullopt;
  const auto form = [](StackOp op, std::vector<Role> roles) {
    return Form{.kind = Kind::kStack, .roles = std::move(roles), .modes = static_cast<Modes>(op)};
  };
  if (spelling.opcode() == "stacksave") return form(StackOp::kSave, {result(*type)});
  if (spelling.opcode() == "stackrestore") return form(StackOp::kRestore, {source(*type)});
  if (spelling.operands().size() == 2) return form(StackOp::kAlloca, {result(*type), source(*type)});
  return form(StackOp::kAlloca, {result(*type), source(*type), source(Type::kU32)});
}

// Margay has no caches. The policy that createpolicy makes is opaque, and only other hints read it.
std::optional<Form> cache_hint(Spelling& spelling) {
  spelling.take_prefixed("");
  return Form{.kind = Kind::kNothing, .roles = std::vector(spelling.operands().size(), ignored())};
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"ld", load_or_store},
    {"ldu", load_or_store},
    {"st", load_or_store},
    {"fence", fence},
    {"membar", fence},
    {"cvta", cvta},
    {"isspacep", isspacep},
    {"mapa", cluster_address},
    {"getctarank", cluster_address},
    {"alloca", stack},
    {"stacksave", stack},
    {"stackrestore", stack},
    {"prefetch", cache_hint},
    {"prefetchu", cache_hint},
    {"applypriority", cache_hint},
    {"discard", cache_hint},
    {"createpolicy", cache_hint},
});

}  // namespace

MemoryForm take_memory_modifiers(Spelling& spelling, Order otherwise) {
  MemoryForm memory;
  memory.space = spelling.take_space().value_or(Space::kGeneric);
  memory.order = spelling
                     .take_one_of<Order>({{"weak", Order::kWeak},
                                          {"volatile", Order::kVolatile},
                                          {"relaxed", Order::kRelaxed},
                                          {"acquire", Order::kAcquire},
                                          {"release", Order::kRelease},
                                          {"acq_rel", Order::kAcqRel},
                                          {"sc", Order::kSc}})
                     .value_or(otherwise);
  memory.scope =
      spelling
          .take_one_of<Scope>(
              {{"cta", Scope::kCta}, {"cluster", Scope::kCluster}, {"gpu", Scope::kGpu}, {"sys", Scope::kSys}})
          .value_or(memory.order == Order::kVolatile ? Scope::kSys : Scope::kGpu);
  memory.elements = spelling.take_one_of<std::uint8_t>({{"v2", 2}, {"v4", 4}, {"v8", 8}}).value_or(1);

  // Code from before the memory model polls through the operators that bypass the L1 cache; ptxas makes them strong.
  const bool bypasses_cache = spelling.take("cg") || spelling.take("cv") || spelling.take("wt");
  if (bypasses_cache && memory.order == Order::kWeak) memory.order = Order::kVolatile;
  for (const std::string_view hint : {"ca", "cs", "lu", "wb", "nc", "mmio"}) spelling.take(hint);
  spelling.take_prefixed("L1::");
  spelling.take_prefixed("L2::");
  return memory;
}

bool take_element_type(Spelling& spelling, MemoryForm& memory) {
  const std::optional<Type> type = spelling.take_type();
  if (!type || type == Type::kPred) return false;
  memory.type = *type;
  memory.element_bytes = static_cast<std::uint8_t>(ptx::size_of(*type));
  return true;
}

void ignore_cache_policy(const Spelling& spelling, Form& form) {
  if (spelling.operands().size() == form.roles.size() + 1) form.roles.push_back(ignored());
}

std::span<const Opcode> memory_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa
