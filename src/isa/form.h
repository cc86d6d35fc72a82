// What one spelling of an instruction takes, gives and does. A pure instruction's meaning is its LaneFunction, and
// every tool runs that. An instruction that touches memory or control is described here and carried out in exec.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/operation.h"
#include "isa/registers.h"
#include "ptx/types.h"

namespace margay::isa {

// Modifiers that a function reads at run time, in an encoding of its decoder's choice.
using Modes = std::uint32_t;

// `operands` are the results and then the sources, each in written order, with vectors and pairs flattened.
// Only the `active` lanes of a result may change, and a result may be the same row as a source.
using LaneFunction = void (*)(std::byte* registers, const Operand* operands, LaneMask active, Modes modes);

// The value that an atomic leaves in a cell of up to 8 bytes. `c` is cas's new value; `space` is the one resolved.
using Combine = std::uint64_t (*)(std::uint64_t cell, std::uint64_t b, std::uint64_t c, ptx::Space space);

enum class Kind : std::uint8_t {
  kCompute,     // `function`, each lane by itself
  kCollective,  // `function`, once the lanes of the member mask (the last source) have met
  kLoad,
  kStore,
  kAtomic,
  kFence,
  kProxyFence,
  kBarrier,
  kClusterBarrier,
  kMbarrier,
  kAsyncCopy,
  kTensorMap,         // tensormap.replace and tensormap.cp_fenceproxy
  kWarpgroupProduct,  // wgmma.mma_async
  kProductGroup,      // wgmma.fence, wgmma.commit_group and wgmma.wait_group
  kTensorAllocation,  // tcgen05.alloc, .dealloc and .relinquish_alloc_permit
  kTensorMemory,      // the rest of tcgen05
  kMatrixMemory,      // ldmatrix, stmatrix, wmma.load, wmma.store
  kTexture,           // and surfaces
  kAddressSpace,      // cvta, isspacep, mapa, getctarank
  kStack,             // alloca, stacksave, stackrestore
  kGridDependency,    // griddepcontrol; `modes` is 1 for wait
  kSleep,
  kNothing,  // hints, such as prefetch
  kBranch,
  kBranchIndexed,
  kCall,
  kReturn,
  kExit,
  kTrap,
  // These have no spelling of their own: lowering makes them.
  kLatch,
  kReadSpecial,
  kLoadParameter,
  kLocalAddress,
  kSharedAddress,
  kUnsupported,
};

// Whether lanes that run it never come to the next instruction.
constexpr bool jumps(Kind kind) {
  return kind == Kind::kBranch || kind == Kind::kBranchIndexed || kind == Kind::kLatch || kind == Kind::kReturn ||
         kind == Kind::kExit || kind == Kind::kTrap;
}

// Whether lanes may stand at it while other warps run.
constexpr bool may_wait(Kind kind) {
  return kind == Kind::kBarrier || kind == Kind::kClusterBarrier || kind == Kind::kMbarrier ||
         kind == Kind::kTensorAllocation || kind == Kind::kCall;
}

// How a result depends on the sources, for tools that follow values.
enum class Flow : std::uint8_t {
  kCompute,  // on all of them
  kCopy,     // it holds their bytes: mov, which also packs and unpacks, and cvt between integers without .sat
  kBitwise,  // each bit on few of theirs, so that it also serves to move bytes: and, or, shifts, prmt, bfe, bfi, lop3
  kSelect,   // it is the first or the second source, as the third decides
  kShuffle,  // it is the first source of another lane
};

enum class Order : std::uint8_t { kWeak, kVolatile, kRelaxed, kAcquire, kRelease, kAcqRel, kSc };
enum class Scope : std::uint8_t { kCta, kCluster, kGpu, kSys };
enum class AtomicOp : std::uint8_t { kAdd, kExch, kCas, kAnd, kOr, kXor, kMin, kMax, kInc, kDec };

// The ways to memory that PTX orders separately: that of threads, that of bulk copies and wgmma, and that by which a
// copy reads its tensor map.
enum class Proxy : std::uint8_t { kGeneric, kAsync, kTensorMap };

constexpr bool acquires(Order order) {
  return order == Order::kAcquire || order >= Order::kAcqRel;
}
constexpr bool releases(Order order) {
  return order >= Order::kRelease;
}

struct MemoryForm {
  ptx::Space space = ptx::Space::kGeneric;
  ptx::Type type = ptx::Type::kB32;
  std::uint8_t element_bytes = 4;
  std::uint8_t elements = 1;
  Order order = Order::kWeak;
  Scope scope = Scope::kGpu;
  AtomicOp atomic = AtomicOp::kAdd;

  unsigned bytes() const { return unsigned{element_bytes} * elements; }
};

// One written operand. Every element of a vector has its type; the second of a pair is a predicate.
struct Role {
  enum class Use : std::uint8_t {
    kResult,
    kSource,
    kAddress,  // [a+4], as one 64-bit source; further elements, as in [texture, {x, y}], follow with this type
    kIgnored,
  };
  Use use;
  ptx::Type type;
};

constexpr Role result(ptx::Type type) {
  return {Role::Use::kResult, type};
}
constexpr Role source(ptx::Type type) {
  return {Role::Use::kSource, type};
}
constexpr Role address(ptx::Type rest = ptx::Type::kU64) {
  return {Role::Use::kAddress, rest};
}
constexpr Role ignored() {
  return {Role::Use::kIgnored, ptx::Type::kB32};
}

// Hardware that some cards lack. A newer spelling of what every card can do needs none.
enum class Hardware : std::uint8_t { kNone, kTensorCores, kClusters };

// Who waits for whom around an instruction that is not a collective. The warp meets before and after it, and with
// kWarpgroup the meeting after it takes in the four warps.
enum class Meeting : std::uint8_t { kNone, kWarp, kWarpgroup };

struct Form {
  Kind kind = Kind::kCompute;
  std::vector<Role> roles;
  // How many rows the written operands flatten to. Lowering rejects any other count; 0 means one for each role.
  unsigned rows = 0;
  LaneFunction function = nullptr;
  Modes modes = 0;
  Flow flow = Flow::kCompute;
  bool writes_carry = false;   // the carry flag, 0 or 1, is one more result after the others
  bool reads_carry = false;    // and one more source
  bool whole_warp = false;     // .aligned: a full member mask is one more source
  bool reads_results = false;  // it adds to them, so they are the last sources too
  Meeting meeting = Meeting::kNone;
  MemoryForm memory;
  Combine combine = nullptr;
  Hardware hardware = Hardware::kNone;
  unsigned capability = 0;  // the first that has `hardware` in this form
  Operation operation;      // decode() fills it in, from the row and the spelling
};

}  // namespace margay::isa
