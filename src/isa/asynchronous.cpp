#include "isa/asynchronous.h"

#include <array>

#include "isa/atomic.h"
#include "isa/families.h"
#include "isa/launch_control.h"
#include "isa/lift.h"
#include "isa/memory.h"

namespace margay::isa {
namespace {

using ptx::Space;
using ptx::Type;

U32 pending_count(U64 token) {
  return Mbarrier::from(token).pending;
}

Form mbarrier_form(Spelling& spelling, MbarrierModes modes, Order order, std::vector<Role> roles) {
  Form form{.kind = Kind::kMbarrier, .roles = std::move(roles), .modes = std::bit_cast<Modes>(modes)};
  form.memory = take_memory_modifiers(spelling, order);
  form.memory.type = Type::kB64;
  form.memory.element_bytes = sizeof(Mbarrier);
  // Libraries arrive on another block's mbarrier with the default scope, .cta, and hardware makes that work.
  form.memory.scope = Scope::kCluster;
  return form;
}

std::optional<Form> mbarrier(Spelling& spelling) {
  if (!spelling.take("b64")) return std::nullopt;
  if (spelling.take("pending_count")) return cold<pending_count>();
  const auto form = [&](MbarrierOp op, Order order, std::vector<Role> roles) {
    return mbarrier_form(spelling, {.op = op}, order, std::move(roles));
  };
  const Role count = source(Type::kU32);

  if (const std::optional<bool> drops = spelling.take_one_of<bool>({{"arrive", false}, {"arrive_drop", true}})) {
    spelling.take("noComplete");
    const MbarrierOp op = spelling.take("expect_tx") ? MbarrierOp::kArriveExpectingBytes : MbarrierOp::kArrive;
    std::vector roles = {result(Type::kB64), address()};
    if (spelling.operands().size() > 2 || op != MbarrierOp::kArrive) roles.push_back(count);
    return mbarrier_form(spelling, {.op = op, .drops = *drops}, Order::kRelease, std::move(roles));
  }
  if (spelling.take("test_wait") || spelling.take("try_wait")) {
    const bool parity = spelling.take("parity");
    std::vector roles = {result(Type::kPred), address(), parity ? count : source(Type::kB64)};
    // How long try_wait may wait before it gives up. It may always give up sooner.
    if (spelling.operands().size() > roles.size()) roles.push_back(ignored());
    return form(parity ? MbarrierOp::kTestParity : MbarrierOp::kTestToken, Order::kAcquire, std::move(roles));
  }
  if (spelling.take("init")) return form(MbarrierOp::kInit, Order::kWeak, {address(), count});
  if (spelling.take("inval")) return form(MbarrierOp::kInvalidate, Order::kRelaxed, {address()});
  if (spelling.take("expect_tx")) return form(MbarrierOp::kExpectBytes, Order::kRelaxed, {address(), count});
  if (spelling.take("complete_tx")) return form(MbarrierOp::kCompleteBytes, Order::kRelaxed, {address(), count});
  return std::nullopt;
}

// Callers name the type of `modes`, without which GCC 12 cannot initialise its bit-fields.
Form async_form(AsyncModes modes, Space destination, std::vector<Role> roles) {
  return {.kind = Kind::kAsyncCopy,
          .roles = std::move(roles),
          .modes = std::bit_cast<Modes>(modes),
          .flow = Flow::kCopy,
          .memory = {.space = destination}};
}

std::optional<Form> group_operation(Spelling& spelling) {
  if (!spelling.take("async")) return std::nullopt;
  const bool bulk = spelling.take("bulk");
  const std::optional<AsyncOp> op = spelling.take_one_of<AsyncOp>(
      {{"commit_group", AsyncOp::kCommit}, {"wait_group", AsyncOp::kWait}, {"wait_all", AsyncOp::kWaitAll}});
  if (!op) return std::nullopt;
  Form form = async_form(AsyncModes{.op = *op, .bulk = bulk, .awaits_only_reads = bulk && spelling.take("read")},
                         Space::kShared, {});
  if (op == AsyncOp::kWait) form.roles.push_back(source(Type::kU32));
  return form;
}

std::optional<Form> arrive_after_copies(Spelling& spelling) {
  if (!spelling.take("async") || !spelling.take("mbarrier") || !spelling.take("arrive")) return std::nullopt;
  spelling.take("b64");
  const MbarrierOp op = spelling.take("noinc") ? MbarrierOp::kArriveAfterCopiesNoInc : MbarrierOp::kArriveAfterCopies;
  return mbarrier_form(spelling, {.op = op}, Order::kRelease, {address()});
}

std::optional<Form> copy(Spelling& spelling) {
  if (!spelling.take("async") || !(spelling.take("ca") || spelling.take("cg"))) return std::nullopt;
  if (spelling.take_space() != Space::kShared || spelling.take_space() != Space::kGlobal) return std::nullopt;
  const bool has_policy = spelling.take("L2::cache_hint");
  spelling.take_prefixed("L2::");
  Form form = async_form(AsyncModes{}, Space::kShared, {address(), address(), source(Type::kU32)});
  if (spelling.operands().size() == (has_policy ? 5 : 4)) form.roles.push_back(source(Type::kU32));
  if (has_policy) form.roles.push_back(ignored());
  return form;
}

std::optional<Form> bulk_copy(Spelling& spelling) {
  if (!spelling.take("async") || !spelling.take("bulk")) return std::nullopt;
  const bool has_policy = spelling.take("L2::cache_hint");
  if (spelling.take("prefetch") && spelling.take("L2") && spelling.take("global")) {
    return Form{.kind = Kind::kNothing, .roles = std::vector(spelling.operands().size(), ignored())};
  }
  const std::optional<Space> to = spelling.take_space();
  const std::optional<Space> from = spelling.take_space();
  if (!to || !from || !spelling.take(to == Space::kShared ? kCompletesOnMbarrier : "bulk_group")) return std::nullopt;
  const bool masked = to == Space::kGlobal && spelling.take("cp_mask");
  Form form = async_form(
      AsyncModes{.op = masked ? AsyncOp::kMaskedCopy : AsyncOp::kBulkCopy, .bulk = true, .source_space = *from}, *to,
      {address(), address(), source(Type::kU32)});
  if (!masked && spelling.take("reduce")) {
    if (!take_atomic_operation(spelling, form) || form.combine == nullptr) return std::nullopt;
    form.flow = Flow::kCompute;
  }
  if (to == Space::kShared) form.roles.push_back(address());
  if (to == Space::kShared && spelling.take("multicast::cluster")) form.roles.push_back(source(Type::kU16));
  if (has_policy) form.roles.push_back(ignored());
  if (masked) form.roles.push_back(source(Type::kU16));
  return form;
}

std::optional<Form> store(Spelling& spelling) {
  if (!spelling.take("async") || !spelling.take(kCompletesOnMbarrier)) return std::nullopt;
  Form form = async_form(AsyncModes{.op = AsyncOp::kStore}, Space::kShared, {});
  form.memory = take_memory_modifiers(spelling, Order::kWeak);
  const bool typed =
      spelling.opcode() == "red" ? take_atomic_operation(spelling, form) : take_element_type(spelling, form.memory);
  if (!typed || form.memory.element_bytes > 8 || form.memory.bytes() > 16) return std::nullopt;
  form.roles = {address(), source(form.memory.type), address()};
  form.rows = form.memory.elements + 2U;
  form.hardware = Hardware::kClusters;
  form.capability = 90;
  return form;
}

std::optional<Form> bulk_store(Spelling& spelling) {
  spelling.take("weak");
  if (!spelling.take("bulk")) return std::nullopt;
  return async_form(AsyncModes{.op = AsyncOp::kFill}, spelling.take_space().value_or(Space::kGeneric),
                    {address(), source(Type::kU64), ignored()});
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"mbarrier", mbarrier},
    {"cp", copy},
    {"cp", bulk_copy},
    {"cp", group_operation},
    {"cp", arrive_after_copies},
    {"st", store},
    {"st", bulk_store},
    {"red", store},
    {"clusterlaunchcontrol", decode_try_cancel},
    {"clusterlaunchcontrol", decode_query_cancel},
});

}  // namespace

bool may_use_mbarriers(std::string_view body) {
  return body.find("mbarrier") != std::string_view::npos;
}

bool may_use_bulk_copies(std::string_view body) {
  // A request to cancel is answered through the same proxy.
  return body.find("async.bulk") != std::string_view::npos || body.find("try_cancel") != std::string_view::npos;
}

bool may_use_warpgroups(std::string_view body) {
  return body.find("wgmma") != std::string_view::npos;
}

std::span<const Opcode> asynchronous_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa
