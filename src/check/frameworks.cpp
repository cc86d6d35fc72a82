#include "check/frameworks.h"

#include <algorithm>
#include <optional>

#include "program/source.h"

namespace margay::check {
namespace {

using hostcode::Owner;

enum class Framework : std::uint8_t { kAny, kTriton, kNumba, kCupy, kTorch, kJax };

struct Package {
  std::string_view folder;
  Framework framework;
};
constexpr Package kPackages[] = {{"/triton/", Framework::kTriton}, {"/torch/_inductor/runtime/", Framework::kTriton},
                                 {"/numba", Framework::kNumba},    {"/cupy", Framework::kCupy},
                                 {"/torch/", Framework::kTorch},   {"/margay_hooks/torch", Framework::kTorch},
                                 {"/jax", Framework::kJax}};

// The first that fits replaces the hint. `about` is a word of the checker's own hint, which tells the cause.
struct Remedy {
  Kind kind;
  Framework framework;
  std::string_view about;
  std::string_view hint;
};
constexpr Remedy kRemedies[] = {
    {Kind::kOutOfBounds, Framework::kTriton, "",
     "give the load or store a mask, as in mask=offsets < n, and check the strides that the kernel is passed"},
    {Kind::kOutOfBounds, Framework::kNumba, "", "guard the access, as in `if i < array.shape[0]:`"},
    {Kind::kUseAfterFree, Framework::kAny, "",
     "keep a reference to the tensor or array until its last use has been launched; if that is in another stream than "
     "the one that made it, wait for that stream first, or in PyTorch call tensor.record_stream(stream)"},
    {Kind::kUninitializedRead, Framework::kAny, "cudaMemset",
     "empty, empty_like and device_array leave their elements unset: use zeros, or write every element first"},
    {Kind::kDataRace, Framework::kTriton, "__syncwarp",
     "give the elements of one store different addresses, or use an atomic; between two accesses, call "
     "tl.debug_barrier()"},
    {Kind::kDataRace, Framework::kNumba, "cudaStreamWaitEvent",
     "use one stream, or call event.record(first) and event.wait(second) between the two"},
    {Kind::kDataRace, Framework::kCupy, "cudaStreamWaitEvent",
     "use one stream, or call second.wait_event(first.record()) between the two"},
    {Kind::kDataRace, Framework::kAny, "cudaStreamWaitEvent",
     "use one stream, or call second.wait_stream(first) between the two"},
};

// In any other hint and in the message, only the names change.
struct Spelling {
  Framework framework;
  std::string_view in_cuda;
  std::string_view in_python;
};
constexpr Spelling kSpellings[] = {
    {Framework::kNumba, "__syncthreads", "cuda.syncthreads"},
    {Framework::kNumba, "__syncwarp", "cuda.syncwarp"},
    {Framework::kNumba, "__threadfence", "cuda.threadfence"},
    {Framework::kNumba, "cudaDeviceSynchronize", "cuda.synchronize"},
    {Framework::kTriton, "__syncthreads", "tl.debug_barrier"},
    {Framework::kTorch, "cudaDeviceSynchronize", "torch.cuda.synchronize"},
};

hostcode::Stack host_call_of(const Place& place) {
  const exec::Origin* origin = place.origin.get();
  while (origin != nullptr && origin->ancestor) origin = origin->ancestor.get();
  return origin != nullptr ? origin->host_stack : place.host_stack;
}

Framework framework_of(hostcode::Stack stack) {
  for (const hostcode::Frame& frame : stack.frames()) {
    if (frame.owner != Owner::kFramework) continue;
    const std::string& path = frame.file.empty() ? frame.object : frame.file;
    for (const Package& package : kPackages) {
      if (path.find(package.folder) != std::string::npos) return package.framework;
    }
  }
  return Framework::kAny;
}

// Whether a framework made this call for itself, as its pools do, rather than the user's own native or ctypes code.
bool is_frameworks_call(hostcode::Stack stack) {
  const auto caller = std::ranges::find_if(stack.frames(), [](const hostcode::Frame& frame) {
    return frame.is_users() || frame.owner == Owner::kFramework;
  });
  return caller != stack.frames().end() && caller->owner == Owner::kFramework;
}

void replace_all(std::string& text, std::string_view old, std::string_view fresh) {
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += fresh.size()) {
    text.replace(at, old.size(), fresh);
  }
}

bool is_in_frameworks_kernel(const Place& place) {
  if (!place.on_device()) return false;
  const std::vector<program::SourceFrame> frames = program::source_frames(place.code);
  return !frames.empty() && frames.back().owner() == Owner::kFramework &&
         std::ranges::none_of(frames, program::is_user_frame);
}

// A bad address or an unset input may come from the user's arguments, and a race between launches from the user's
// streams. How the threads of one launch synchronise is up to the kernel's authors alone.
bool is_internal_to_kernel(const Finding& finding) {
  const bool among_threads = finding.kind == Kind::kDataRace || finding.kind == Kind::kBarrierDivergence ||
                             finding.kind == Kind::kInvalidWarpMask || finding.kind == Kind::kRestrictViolation;
  const auto places =
      std::span(finding.locations).first(std::min<std::size_t>(finding.identifying, finding.locations.size()));
  return among_threads && std::ranges::all_of(places, [&](const Location& location) {
           return location.place.origin == places.front().place.origin && is_in_frameworks_kernel(location.place);
         });
}

// Triton gives several threads a copy of one element, and its user has no say in what the copies do. To reduce them it
// has all store to one word of shared memory, though a fused multiply-add may have left their last bits different.
bool is_race_of_copies(const Finding& finding) {
  if (finding.kind != Kind::kDataRace) return false;
  if (finding.note) return true;
  if (finding.locations.size() < 2) return false;
  const Place& first = finding.locations[0].place;
  const Place& second = finding.locations[1].place;
  if (!first.on_device() || first.code != second.code || first.origin != second.origin) return false;
  const program::Instruction& instruction = *first.code.instruction;
  const bool stores = instruction.kind == isa::Kind::kStore || instruction.kind == isa::Kind::kMatrixMemory;
  return stores && instruction.memory.space == ptx::Space::kShared;
}

// Frameworks try calls to learn what the driver has, and leave their pools, and what the interpreter still holds, to
// the end of the process.
bool is_frameworks_housekeeping(const Finding& finding) {
  if (finding.locations.front().place.on_device()) return false;
  return finding.kind == Kind::kLeak || (finding.kind == Kind::kUncheckedError && finding.note);
}

}  // namespace

void adapt_to_framework(Finding& finding) {
  if (finding.locations.empty()) return;
  const hostcode::Stack call = host_call_of(finding.locations.front().place);
  // JAX makes some of its calls on threads of its own, which have no Python frames.
  if (is_frameworks_housekeeping(finding) && is_frameworks_call(call)) finding.excused = true;
  if (!call.is_interpreted()) return;
  const Framework framework = framework_of(call);
  const bool is_compiled_by_triton = framework == Framework::kTriton || framework == Framework::kJax;
  if ((is_compiled_by_triton && is_race_of_copies(finding)) || is_internal_to_kernel(finding)) finding.excused = true;

  for (const Spelling& spelling : kSpellings) {
    if (spelling.framework != framework) continue;
    replace_all(finding.message, spelling.in_cuda, spelling.in_python);
    replace_all(finding.hint, spelling.in_cuda, spelling.in_python);
  }
  const auto* const remedy = std::ranges::find_if(kRemedies, [&](const Remedy& each) {
    return each.kind == finding.kind && (each.framework == Framework::kAny || each.framework == framework) &&
           finding.hint.find(each.about) != std::string::npos;
  });
  if (remedy != std::end(kRemedies)) finding.hint = remedy->hint;
}

}  // namespace margay::check
