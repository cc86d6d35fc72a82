#include "check/memory/memory_checker.h"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "check/host_faults.h"
#include "check/indices/index_checker.h"
#include "check/memory/explain.h"
#include "check/memory/library_arguments.h"
#include "check/memory/pools.h"
#include "exec/block.h"
#include "exec/cluster.h"
#include "exec/generic_address.h"
#include "isa/asynchronous.h"
#include "memory/storage.h"
#include "sched/operation.h"

namespace margay::check {
namespace {

using exec::Fault;
using exec::FaultKind;
using exec::FaultResponse;
using exec::Warp;
using ptx::Space;

// A kernel that goes on for long on zeros may never end. This many bad accesses take a few seconds.
constexpr std::uint64_t kMostSkippedAccesses = 5'000'000;

Key key_of(Kind kind, const Place& place) {
  return {.kind = kind, .first = place.code, .other = place.host_stack.hash()};
}

// In shared, local or parameter space. It may be negative.
std::int64_t offset_at_fault(const Warp& warp, const Fault& fault) {
  const exec::Block& block = warp.block();
  const bool in_cluster = exec::rank_named_by(fault.address, 0) < block.cluster().size();
  const bool has_rank = fault.space == Space::kShared && in_cluster && (fault.address & exec::kNamesBlock) != 0;
  return static_cast<std::int32_t>(has_rank ? fault.address & exec::kSharedOffsetMask : fault.address);
}

class MemoryChecker final : public sched::Tool {
 public:
  explicit MemoryChecker(const Context& context)
      : reporter_(context.reporter),
        objects_(context.objects),
        pools_(context.reporter),
        carry_on_(!context.options.value("stop_at_fault", false)) {
    watch_host_faults([this](const siginfo_t& fault, ucontext_t& state) {
      on_host_fault(Address::of(fault.si_addr), is_write(state));
      return false;
    });
  }

  FaultResponse on_fault(Warp& warp, const Fault& fault) override {
    if (!is_memory_fault(fault.kind)) return FaultResponse::kUnreported;
    // on_failed_call has reported it.
    if (fault.kind == FaultKind::kBadFree) return carry_on_ ? FaultResponse::kCarryOn : FaultResponse::kReported;
    if (fault.kind == FaultKind::kMisalignedBox) return report_misaligned_box(warp, fault);
    if (is_bad_tensor_access(fault.kind)) {
      report_tensor_fault(warp, fault);
      return carry_on_or_stop();
    }
    const bool narrow = fault.space == Space::kShared || fault.space == Space::kLocal || fault.space == Space::kParam;
    const BadAccess access{Place::of(warp, *fault.instruction, fault.lane), subject_of(fault.access, fault.bytes),
                           fault.access != exec::AccessKind::kRead,
                           narrow ? offset_at_fault(warp, fault) : fault.address, fault.bytes};
    if (fault.instruction->kind == isa::Kind::kTexture && (fault.address == 0 || fault.bytes == 0)) {
      report_texture_misuse(fault, access);
    } else if (fault.kind == FaultKind::kBadAddress) {
      report_bad_address(warp, fault, access);
    } else {
      const Kind kind = kind_of(fault);
      reporter_.report(key_of(kind, access.place), 1, [&] { return explain(kind, fault, access); });
    }
    return carry_on_or_stop();
  }

  FaultResponse on_fault_at_exit(exec::Block& block, const exec::BlockFailure& failure) override {
    const Place place{failure.place, block.launch().origin, block.index(), failure.thread};
    const bool shown = reporter_.report(key_of(Kind::kLeak, place), 1, [&] {
      return Finding{
          .kind = Kind::kLeak,
          .message = failure.fault.message,
          .locations = {{"allocation", place, "allocates them"}},
          .details = {fmt::format("the kernel fails with {}", error_name(failure.fault.status))},
          .hint = "on every path out of the kernel, put a barrier and then tcgen05.dealloc, by one whole warp"};
    });
    return shown ? FaultResponse::kReported : FaultResponse::kUnreported;
  }

  void on_access(Warp& warp, const exec::Access& access) override {
    const program::Provenance& provenance = access.instruction->site->provenance;
    const bool may_be_pooled = sched::Grid::of(warp.launch()).annotations && access.allocation != nullptr;
    if (may_be_pooled) pools_.check_access(warp, access, root_address(warp, provenance));
    bool strays = false;
    if (access.allocation != nullptr) {
      const Address root = root_address(warp, provenance);
      strays = root - access.allocation->address > access.allocation->size && memory::AddressSpace::in_window(root);
      if (strays) check_global_root(warp, access, root);
    } else if (const program::SharedVariable* variable = root_variable(warp, *access.instruction)) {
      strays = strays_from(warp, access, *variable);
      if (strays) report_shared_stray(warp, access, *variable);
    }
    if (!strays && !may_be_pooled) access.dismiss();
  }

  // A copy is checked when it is asked for, and its memory may be freed before it runs.
  void on_operation(sched::Operation& operation) override {
    if (operation.action.frees()) return;
    for (const sched::Effect& effect : operation.action.effects) {
      const sched::Region& region = effect.region;
      if (operation.annotations && effect.span() != 0 && effect.fits()) pools_.check_effect(operation, effect);
      if (!effect.argument.empty()) {
        check_argument(reporter_, objects_, operation, effect);
        continue;
      }
      if (effect.span() == 0 || !memory::AddressSpace::in_window(region.address)) continue;
      if (effect.fits() && !region.allocation->released) continue;
      report_call(Objects::place_of(operation), operation.action.call, effect.writes(), region.address, effect.span());
    }
  }

  void on_failed_call(const sched::FailedCall& call) override {
    if (call.kind == sched::FailureKind::kFree) report_invalid_free(call);
    if (call.kind == sched::FailureKind::kPointerMode) report_pointer_mode(reporter_, objects_, call);
    if (call.kind == sched::FailureKind::kTransfer)
      report_call(Place::of_caller(), call.name, call.writes, call.address, call.bytes, &call);
  }

  void on_bad_pool_free(Address address, const memory::Span& span) override { pools_.report_bad_free(address, span); }

  void on_host_synchronize(sched::Work& /*work*/) override { keep_watching_host_faults(); }

 private:
  static Kind kind_of(const Fault& fault) {
    switch (fault.kind) {
      case FaultKind::kMisaligned:
        return Kind::kMisalignedAccess;
      case FaultKind::kForeignAddress:
        return Kind::kEscapedPointer;
      case FaultKind::kFreedTensorMemory:
        return Kind::kUseAfterFree;
      case FaultKind::kBadTensorFree:
        return Kind::kInvalidFree;
      case FaultKind::kStackOverflow:
        return Kind::kStackOverflow;
      default:
        return fault.kind == FaultKind::kBadCall && is_host_memory(Address(fault.address)) ? Kind::kHostPointer
                                                                                           : Kind::kOutOfBounds;
    }
  }

  Finding explain(Kind kind, const Fault& fault, const BadAccess& access) const {
    if (kind == Kind::kEscapedPointer) return explain_escaped(access, fault.space);
    Finding finding =
        explain_simply(kind, access, fault.message, "constant memory and kernel parameters can only be read");
    if (fault.kind == FaultKind::kMisaligned) {
      finding.message = fmt::format("{} is at an address that is not a multiple of {}", access.subject, fault.bytes);
      finding.hint =
          "a type must be aligned to its size, a vector such as float4 too: pad the rows, or use narrower accesses";
    } else if (fault.kind != FaultKind::kReadOnly) {
      finding.locations[0] = {"call", access.place, "calls here"};
      finding.hint = kind == Kind::kStackOverflow
                         ? "bound the recursion, or raise the limit with cudaDeviceSetLimit(cudaLimitStackSize, ...)"
                         : "take function pointers, and construct objects with virtual functions, in device code";
    }
    const ObjectPtr object = fault.bytes > 0 ? objects_.around(Address(fault.address)) : nullptr;
    if (object) object->add_story_to(finding);
    return finding;
  }

  FaultResponse carry_on_or_stop() {
    if (carry_on_ && ++skipped_ < kMostSkippedAccesses) return FaultResponse::kCarryOn;
    if (carry_on_ && skipped_ == kMostSkippedAccesses) {
      reporter_.caveat("skipped",
                       fmt::format("a kernel was stopped after {} bad accesses", with_commas(kMostSkippedAccesses)));
    }
    return FaultResponse::kReported;
  }

  void report_tensor_fault(const Warp& warp, const Fault& fault) {
    const Place place = Place::of(warp, *fault.instruction, fault.lane);
    const Kind kind = kind_of(fault);
    reporter_.report(key_of(kind, place), 1, [&] {
      return Finding{.kind = kind,
                     .message = fault.message,
                     .locations = {kind == Kind::kInvalidFree ? Location{"free", place, "frees them"}
                                                              : Location{"access", place, "uses them"}},
                     .hint = fault.remedy};
    });
  }

  FaultResponse report_misaligned_box(const Warp& warp, const Fault& fault) {
    const Place place = Place::of(warp, *fault.instruction, fault.lane);
    reporter_.report(key_of(Kind::kMisalignedAccess, place), 1, [&] {
      return Finding{.kind = Kind::kMisalignedAccess,
                     .message = fault.message,
                     .locations = {{"copy", place, "copies here"}},
                     .hint = fault.remedy};
    });
    return FaultResponse::kReported;
  }

  // The addresses of these come from a map or a descriptor, so that is what to look at.
  static void mend_hint(const Fault& fault, Finding& finding) {
    const program::Instruction& instruction = *fault.instruction;
    if (finding.kind != Kind::kOutOfBounds) return;
    if (fault.bytes >= isa::tensor::kChunkBytes &&
        (instruction.kind == isa::Kind::kWarpgroupProduct || instruction.kind == isa::Kind::kTensorMemory)) {
      finding.hint = "check the descriptor's start address, its leading and stride offsets, and its swizzle";
    } else if (instruction.kind == isa::Kind::kAsyncCopy &&
               isa::AsyncModes::from(instruction.modes).op == isa::AsyncOp::kTensorCopy) {
      finding.hint =
          fault.space == Space::kShared
              ? "the tile must hold the map's whole box, in which a swizzled row takes the swizzle's width"
              : "the tensor map reaches past the allocation: its sizes are in elements, innermost first, and "
                "its strides in bytes. A copy is clipped only to those sizes";
    }
  }

  void report_bad_address(Warp& warp, const Fault& fault, const BadAccess& access) {
    const auto report = [&](Kind kind, const std::function<Finding()>& make) {
      reporter_.report(key_of(kind, access.place), 1, [&] {
        Finding finding = make();
        mend_hint(fault, finding);
        return finding;
      });
    };
    if (fault.space == Space::kShared) {
      const program::SharedVariable* root = root_variable(warp, *fault.instruction);
      report(Kind::kOutOfBounds, [&] {
        return explain_shared(access, root != nullptr
                                          ? shared_object_of(warp.launch(), *root)
                                          : shared_object_at(warp.launch(), fault.address & exec::kSharedOffsetMask));
      });
    } else if (fault.space == Space::kLocal) {
      report(Kind::kOutOfBounds, [&] { return explain_local(access, warp.frame()); });
    } else if (fault.space == Space::kParam) {
      report(Kind::kOutOfBounds, [&] {
        return explain_simply(Kind::kOutOfBounds, access,
                              fmt::format("{} is outside the kernel's parameters, which take {}", access.subject,
                                          counted(warp.launch().parameters.size(), "byte")),
                              "check the index into the array that is passed by value");
      });
    } else if (is_escaped(fault.address)) {
      // The compiler takes a kernel's pointer parameters to be global.
      report(Kind::kEscapedPointer, [&] { return explain_escaped(access, exec::space_of(fault.address)); });
    } else {
      const ObjectPtr object = object_meant(warp, fault);
      report(classify_global(Address(fault.address), object.get()), [&] {
        Finding finding = explain_global(access, object.get());
        add_overflow_to(finding, warp, *fault.instruction, fault.lane);
        return finding;
      });
    }
  }

  static bool is_escaped(std::uint64_t address) {
    const Space space = exec::space_of(address);
    return space != Space::kGlobal && exec::tag_of(address) != 0 &&
           static_cast<std::uint32_t>(address) < exec::kSharedOffsetMask;
  }

  // The object that the pointer came from if that is known, or else the nearest.
  ObjectPtr object_meant(const Warp& warp, const Fault& fault) const {
    const Address root = root_address(warp, fault.instruction->site->provenance);
    ObjectPtr object = objects_.around(root);
    return object && root - object->address <= object->size ? object : objects_.around(Address(fault.address));
  }

  static Address root_address(const Warp& warp, const program::Provenance& provenance) {
    if (provenance.root == program::Provenance::Root::kAddress) return Address(provenance.value);
    if (provenance.root != program::Provenance::Root::kParameter) return {};
    const auto parameter = [&](std::uint64_t offset) {
      Address value;
      std::memcpy(&value, warp.launch().parameters.data() + offset, sizeof value);
      return value;
    };
    const Address first = parameter(provenance.value);
    return memory::AddressSpace::in_window(first) ? first : parameter(provenance.other);
  }

  static const program::SharedVariable* root_variable(const Warp& warp, const program::Instruction& instruction) {
    const program::Provenance& provenance = instruction.site->provenance;
    if (provenance.root != program::Provenance::Root::kSharedVariable) return nullptr;
    return warp.frame().code->shared_variables[provenance.value];
  }

  static BadAccess stray(const Warp& warp, const exec::Access& access, std::uint64_t base) {
    const unsigned lane = first_lane(access.lanes);
    return {Place::of(warp, *access.instruction, lane), subject_of(access.kind, access.bytes),
            access.kind != exec::AccessKind::kRead, base + access.offsets[lane], access.bytes};
  }

  void check_global_root(Warp& warp, const exec::Access& access, Address root) {
    const auto* rooted = warp.environment().translations.find(0, root.value(), 1);
    if (rooted == nullptr) return;
    // Mappings into one reserved range are meant to be used as one.
    if (rooted->allocation->reservation && rooted->allocation->reservation == access.allocation->reservation) return;
    const BadAccess bad = stray(warp, access, access.allocation->address.value());
    reporter_.report(key_of(Kind::kOutOfBounds, bad.place), lane_count(access.lanes), [&] {
      Finding finding = explain_global(bad, &Objects::of(*rooted->allocation));
      finding.details.push_back("it lands inside " + Objects::of(*access.allocation).describe());
      add_overflow_to(finding, warp, *access.instruction, first_lane(access.lanes));
      return finding;
    });
  }

  static bool strays_from(const Warp& warp, const exec::Access& access, const program::SharedVariable& variable) {
    if (access.space != Space::kShared) return false;
    const std::uint64_t offset = access.offsets[first_lane(access.lanes)];
    const std::uint64_t size = variable.dynamic ? warp.launch().shape().dynamic_shared : variable.size;
    return offset - warp.launch().kernel().shared.offset_of(variable) >= size;
  }

  void report_shared_stray(const Warp& warp, const exec::Access& access, const program::SharedVariable& variable) {
    const BadAccess bad = stray(warp, access, 0);
    reporter_.report(key_of(Kind::kOutOfBounds, bad.place), lane_count(access.lanes),
                     [&] { return explain_shared(bad, shared_object_of(warp.launch(), variable)); });
  }

  void report_call(const Place& place, std::string_view name, bool writes, Address address, std::uint64_t bytes,
                   const sched::FailedCall* failed = nullptr) {
    const ObjectPtr object = objects_.around(address);
    const BadAccess access{place, fmt::format("{}'s {} of {}", name, writes ? "write" : "read", counted(bytes, "byte")),
                           writes, address.value(), bytes};
    const Kind kind = classify_global(address, object.get());
    reporter_.report(key_of(kind, place), 1, [&] {
      Finding finding = explain_global(access, object.get());
      if (failed == nullptr) return finding;
      const Failure& failure = failed->failure;
      const bool inside = object && !object->freed && address - object->address <= object->size &&
                          bytes <= object->size - (address - object->address);
      if (kind == Kind::kHostPointer || inside) {
        finding.message = fmt::format("{} fails: {}", name, failure.reason);
        finding.hint = failure.remedy;
      }
      const std::string_view status =
          failed->library_status.empty() ? error_name(failure.status) : failed->library_status;
      finding.details.push_back(fmt::format("the call returns {} and moves nothing", status));
      return finding;
    });
  }

  // A bad handle, or coordinates that a surface does not take.
  void report_texture_misuse(const Fault& fault, const BadAccess& access) {
    Kind kind = fault.address != 0 ? Kind::kUseAfterFree : Kind::kOutOfBounds;
    if (fault.kind == FaultKind::kMisaligned) kind = kind_of(fault);
    reporter_.report(key_of(kind, access.place), 1, [&] {
      Finding finding = explain_simply(
          kind, access, fault.message,
          fault.bytes > 0 ? "multiply x by the size of a texel, and keep inside the array or pass a boundary mode"
                          : "create the object before the launch, and destroy it after its last use");
      finding.locations[0].label = "is used here";
      return finding;
    });
  }

  void report_invalid_free(const sched::FailedCall& call) {
    const Place place = Place::of_caller();
    reporter_.report(key_of(Kind::kInvalidFree, place), 1, [&] {
      Finding finding{.kind = Kind::kInvalidFree,
                      .locations = {{"free", place, fmt::format("frees {:#x}", call.address.value())}}};
      ObjectPtr object = objects_.around(call.address);
      if (object && call.address - object->address >= std::max<std::uint64_t>(object->size, 1)) object = nullptr;
      std::string what =
          is_host_memory(call.address) ? "a pointer to the host's own memory" : "a pointer that no allocation returned";
      finding.hint = "free only what CUDA allocated";
      if (object && object->freed) {
        what = object->describe() + " that has been freed already";
        finding.hint = "give each allocation one owner: copying an object that frees in its destructor makes two";
      } else if (object && object->address != call.address) {
        what = fmt::format("a pointer {} into {}", counted(call.address - object->address, "byte"), object->describe());
        finding.hint = "pass the pointer that the allocation returned";
      } else if (object) {
        what = object->describe() + ", which it cannot free";
        finding.hint =
            "cudaMalloc goes with cudaFree, cudaMallocHost with cudaFreeHost, and the device's heap is freed on the "
            "device";
      }
      finding.message = fmt::format("{} is given {}", call.name, what);
      if (object) object->add_story_to(finding);
      return finding;
    });
  }

  // The program then crashes, as it would beside a GPU.
  void on_host_fault(Address address, bool writes) {
    const ObjectPtr object = memory::AddressSpace::in_window(address) ? objects_.around(address) : nullptr;
    if (!object) return;
    const bool visible = memory::is_host_visible(object->kind);
    if (visible && !object->freed && address - object->address < round_up(object->size, memory::kPageBytes)) return;
    const BadAccess access{Place::of_host(), writes ? "a write by the host" : "a read by the host", writes,
                           address.value(), 1};
    const Kind kind = visible ? classify_global(address, object.get()) : Kind::kDevicePointerOnHost;
    reporter_.report(key_of(kind, access.place), 1, [&] {
      if (visible) return explain_global(access, object.get());
      Finding finding = explain_simply(
          kind, access, fmt::format("{} goes through a pointer to {}", access.subject, object->describe()),
          "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged");
      object->add_story_to(finding);
      return finding;
    });
    reporter_.flush();
  }

  Reporter& reporter_;
  const Objects& objects_;
  PoolChecker pools_;
  bool carry_on_;
  std::atomic<std::uint64_t> skipped_ = 0;
};

}  // namespace

std::unique_ptr<sched::Tool> make_memory_checker(const Context& context) {
  return std::make_unique<MemoryChecker>(context);
}

}  // namespace margay::check
