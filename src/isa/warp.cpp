#include "isa/warp.h"

#include <algorithm>
#include <array>
#include <functional>

#include "isa/families.h"
#include "isa/floats.h"
#include "isa/lift.h"

namespace margay::isa {
namespace {

using ptx::Type;

[[gnu::always_inline]] inline void broadcast(std::byte* registers, const Operand* row, LaneMask active, U32 value) {
  PerLane<U32> values;
  values.fill(value);
  blend(row->row<U32>(registers), values.data(), active);
}

enum class Shuffle : U8 { kUp, kDown, kButterfly, kIndex };

struct alignas(Modes) ShuffleModes {
  Shuffle shuffle;
  bool has_predicate;
};

// The lane to read, which is the lane's own if the one named is out of range, and whether it was in range.
[[gnu::always_inline]] inline std::pair<U32, bool> partner(Shuffle shuffle, U32 lane, U32 b, U32 c) {
  const U32 offset = b % kWarpSize;
  const U32 segment = (c >> 8) % kWarpSize;
  const auto bound = static_cast<S32>((lane & segment) | (c % kWarpSize & ~segment));
  U32 named = (lane & segment) | (offset & ~segment);
  if (shuffle == Shuffle::kUp) named = lane - offset;
  if (shuffle == Shuffle::kDown) named = lane + offset;
  if (shuffle == Shuffle::kButterfly) named = lane ^ offset;
  const bool in_range = shuffle == Shuffle::kUp ? static_cast<S32>(named) >= bound : static_cast<S32>(named) <= bound;
  return {in_range ? named : lane, in_range};
}

// A lane that does not take part gives whatever its register holds, as on hardware.
template <Shuffle Which>
void shfl(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const bool has_predicate = std::bit_cast<ShuffleModes>(modes).has_predicate;
  const Operand* sources = operands + (has_predicate ? 2 : 1);
  const U32* a = sources[0].row<U32>(registers);
  const U32* b = sources[1].row<U32>(registers);
  const U32* c = sources[2].row<U32>(registers);
  PerLane<U32> from;
  PerLane<U32> in_range;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto [source_lane, valid] = partner(Which, lane, b[lane], c[lane]);
    from[lane] = source_lane;
    in_range[lane] = lifting::to_cell(valid);
  }
  PerLane<U32> values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = a[from[lane]];
  blend(operands[0].row<U32>(registers), values.data(), active);
  if (has_predicate) blend(operands[1].row<U32>(registers), in_range.data(), active);
}

enum class Vote : Modes { kAll, kAny, kUniform, kBallot };

void vote(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  const LaneMask ballot = true_lanes(operands[1].row<U32>(registers)) & active;
  const auto kind = static_cast<Vote>(modes);
  const bool outcome = kind == Vote::kAny ? ballot != 0 : ballot == active || (kind == Vote::kUniform && ballot == 0);
  broadcast(registers, operands, active, kind == Vote::kBallot ? ballot : lifting::to_cell(outcome));
}

void activemask(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  broadcast(registers, operands, active, active);
}

template <class T>
void match_any(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  const T* values = operands[1].row<T>(registers);
  PerLane<U32> results{};
  for (LaneMask rest = active; rest != 0;) {
    const LaneMask peers = lanes_equal_to(values, values[first_lane(rest)]) & rest;
    for (const unsigned lane : Lanes(peers)) results[lane] = peers;
    rest &= ~peers;
  }
  blend(operands[0].row<U32>(registers), results.data(), active);
}

// The Modes are the number of results.
template <class T>
void match_all(std::byte* registers, const Operand* operands, LaneMask active, Modes results) {
  if (active == 0) return;
  const T* values = operands[results].row<T>(registers);
  const bool same = (lanes_equal_to(values, values[first_lane(active)]) & active) == active;
  broadcast(registers, operands, active, same ? active : 0);
  if (results == 2) broadcast(registers, operands + 1, active, lifting::to_cell(same));
}

template <class T, class Operation>
void redux(std::byte* registers, const Operand* operands, LaneMask active, Modes modes) {
  if (active == 0) return;
  const lifting::Source<T> values(registers, operands + 1, modes);
  T total = values[first_lane(active)];
  if constexpr (std::is_floating_point_v<T>) total = Operation{modes}(total, total);  // a lone value takes .abs too
  for (const unsigned lane : Lanes(active & (active - 1))) {
    if constexpr (std::is_floating_point_v<T>) {
      total = Operation{modes}(total, values[lane]);
    } else {
      total = Operation{}(total, values[lane]);
    }
  }
  broadcast(registers, operands, active, lifting::to_cell(total));
}

template <bool IsMin>
struct Extreme {
  Modes modes = 0;

  float operator()(float a, float b) const { return modified_extreme<IsMin>(a, b, std::bit_cast<ExtremeModes>(modes)); }
  template <class T>
  T operator()(T a, T b) const {
    return IsMin ? std::min(a, b) : std::max(a, b);
  }
};

void elect(std::byte* registers, const Operand* operands, LaneMask active, Modes /*modes*/) {
  const unsigned leader = first_lane(active);
  broadcast(registers, operands, active, leader);
  for (const unsigned lane : Lanes(active)) operands[1].set(registers, lane, lifting::to_cell(lane == leader));
}

bool has_pair(const Spelling& spelling) {
  return !spelling.operands().empty() && spelling.operands()[0].kind == ptx::Operand::Kind::kPair;
}

// With .sync the lanes of a member mask meet first. Without it, those that happen to be together take part.
Form among_lanes(Spelling& spelling, Form form, bool pair = false) {
  if (spelling.take("sync")) {
    form.kind = Kind::kCollective;
    form.roles.push_back(source(Type::kB32));
  }
  form.rows = form.roles.size() + (pair ? 1 : 0);
  return form;
}

std::optional<Form> decode_shfl(Spelling& spelling) {
  using enum Shuffle;
  const auto shuffle =
      spelling.take_one_of<Shuffle>({{"up", kUp}, {"down", kDown}, {"bfly", kButterfly}, {"idx", kIndex}});
  if (!shuffle || !spelling.take("b32")) return std::nullopt;
  const std::array functions = {ForCpu<shfl<kUp>>::best(), ForCpu<shfl<kDown>>::best(),
                                ForCpu<shfl<kButterfly>>::best(), ForCpu<shfl<kIndex>>::best()};
  return among_lanes(spelling,
                     {.roles = {result(Type::kB32), source(Type::kB32), source(Type::kB32), source(Type::kB32)},
                      .function = functions[static_cast<unsigned>(*shuffle)],
                      .modes = std::bit_cast<Modes>(ShuffleModes{*shuffle, has_pair(spelling)}),
                      .flow = Flow::kShuffle},
                     has_pair(spelling));
}

std::optional<Form> decode_vote(Spelling& spelling) {
  using enum Vote;
  const auto kind = spelling.take_one_of<Vote>({{"all", kAll}, {"any", kAny}, {"uni", kUniform}, {"ballot", kBallot}});
  const Type type = kind == kBallot ? Type::kB32 : Type::kPred;
  if (!kind || spelling.take_type() != type) return std::nullopt;
  return among_lanes(spelling, {.roles = {result(type), source(Type::kPred)},
                                .function = ForCpu<vote>::best(),
                                .modes = static_cast<Modes>(*kind)});
}

std::optional<Form> decode_activemask(Spelling& spelling) {
  if (!spelling.take("b32")) return std::nullopt;
  return Form{.roles = {result(Type::kB32)}, .function = ForCpu<activemask>::best()};
}

std::optional<Form> decode_match(Spelling& spelling) {
  const bool all = spelling.take("all");
  if (!all && !spelling.take("any")) return std::nullopt;
  const bool pair = all && has_pair(spelling);
  return for_type<U32, U64>(bits_as_unsigned(spelling.take_type()), [&]<class T> {
    return among_lanes(spelling,
                       {.roles = {result(Type::kB32), source(type_of<T>())},
                        .function = all ? match_all<T> : ForCpu<match_any<T>>::best(),
                        .modes = pair ? 2U : 1U},
                       pair);
  });
}

std::optional<Form> decode_redux(Spelling& spelling) {
  const std::optional<Type> type = bits_as_unsigned(spelling.take_type());
  return for_type<U32, S32, float>(type, [&]<class T>() -> std::optional<Form> {
    auto function =
        spelling.take_one_of<LaneFunction>({{"min", redux<T, Extreme<true>>}, {"max", redux<T, Extreme<false>>}});
    if (!function && type != Type::kF32) {
      function = spelling.take_one_of<LaneFunction>({{"add", redux<U32, std::plus<>>},
                                                     {"and", redux<U32, std::bit_and<>>},
                                                     {"or", redux<U32, std::bit_or<>>},
                                                     {"xor", redux<U32, std::bit_xor<>>}});
    }
    if (!function) return std::nullopt;
    const Modes modes = type == Type::kF32 ? std::bit_cast<Modes>(ExtremeModes::take(spelling)) : 0;
    return among_lanes(spelling, {.roles = {result(*type), source(*type)}, .function = *function, .modes = modes});
  });
}

std::optional<Form> decode_elect(Spelling& spelling) {
  return among_lanes(spelling, {.roles = {result(Type::kB32)}, .function = elect}, true);
}

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"shfl", decode_shfl, {Op::kShfl}},
    {"vote", decode_vote, {.op = Op::kVote, .lanes = LaneUse::kSameResults}},
    {"activemask", decode_activemask, {.lanes = LaneUse::kSameResults}},
    {"match", decode_match},
    {"redux", decode_redux, {.lanes = LaneUse::kSameResults}},
    {"elect", decode_elect},
});

}  // namespace

unsigned shuffle_source(std::byte* registers, const Operand* operands, Modes modes, unsigned lane) {
  const auto [shuffle, has_predicate] = std::bit_cast<ShuffleModes>(modes);
  const Operand* sources = operands + (has_predicate ? 2 : 1);
  return partner(shuffle, lane, sources[1].get(registers, lane), sources[2].get(registers, lane)).first;
}

std::span<const Opcode> warp_opcodes() {
  return kOpcodes;
}

}  // namespace margay::isa
