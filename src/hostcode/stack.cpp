#include "hostcode/stack.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <tuple>
#include <utility>

#include "base/lazy.h"
#include "base/mutex.h"
#include "hostcode/symbols.h"
#include "hostcode/unwind.h"

namespace margay::hostcode {

struct Stack::Record {
  const Addresses* native = nullptr;
  const FrameProvider* provider = nullptr;
  std::vector<Frame> provided;
  Lazy<const std::vector<Frame>> frames;

  Record(const Addresses* addresses, const FrameProvider* from, std::vector<Frame> interpreted)
      : native(addresses), provider(from), provided(std::move(interpreted)) {}
  bool operator<(const Record& other) const {
    return std::tie(native, provided) < std::tie(other.native, other.provided);
  }
};

namespace {

struct Stacks {
  Mutex mutex;
  std::set<Stack::Record> records MARGAY_GUARDED_BY(mutex);
  std::vector<const FrameProvider*> providers MARGAY_GUARDED_BY(mutex);
};

Stacks& stacks() {
  static auto* const instance = new Stacks;  // never destroyed: the program may call CUDA after main
  return *instance;
}

std::vector<const FrameProvider*> latest_providers_first() {
  Stacks& all = stacks();
  const Lock lock(all.mutex);
  return {all.providers.rbegin(), all.providers.rend()};
}

std::vector<Frame> frames_of(const Stack::Record& record) {
  std::vector<Frame> frames;
  std::string callee;
  for (Frame& frame : look_up_frames(*record.native)) {
    if (record.provider != nullptr && record.provider->is_interpreter(frame)) break;
    // nvcc replaces a kernel by a host function of the same name and line, which calls the stub.
    if (is_stub_of(std::exchange(callee, frame.function), frame.function)) frame.owner = Owner::kLaunchStub;
    if (frame.owner == Owner::kLaunchStub || frame.owner == Owner::kSystem) continue;
    // A generated launcher has no lines, and the interpreted frame beyond it has.
    if (record.provider != nullptr && frame.is_users() && frame.file.empty()) continue;
    if (frames.emplace_back(std::move(frame)).function == "main") break;
  }
  for (Frame frame : record.provided) {
    frame.owner = owner_of(frame.function, frame.file);
    frames.push_back(std::move(frame));
  }
  return frames;
}

}  // namespace

void add_frame_provider(const FrameProvider& provider) {
  Stacks& all = stacks();
  const Lock lock(all.mutex);
  all.providers.push_back(&provider);
}

Stack Stack::capture() {
  const Addresses& native = unwind();
  const FrameProvider* provider = nullptr;
  std::vector<Frame> provided;
  for (const FrameProvider* candidate : latest_providers_first()) {
    provided = candidate->frames();
    if (provided.empty()) continue;
    provider = candidate;
    break;
  }
  if (native.empty() && provided.empty()) return {};
  Stacks& all = stacks();
  const Lock lock(all.mutex);
  return Stack(&*all.records.emplace(&native, provider, std::move(provided)).first);
}

const std::vector<Frame>& Stack::frames() const {
  static const auto* const none = new std::vector<Frame>;
  if (empty()) return *none;
  return record_->frames.get([&] { return std::make_unique<const std::vector<Frame>>(frames_of(*record_)); });
}

// Callers add hashes together, and the addresses of records lie too evenly for that.
std::uint64_t Stack::hash() const {
  return empty() ? 0 : std::hash<std::string_view>()({reinterpret_cast<const char*>(&record_), sizeof(void*)});
}

bool Stack::is_interpreted() const {
  return !empty() && record_->provider != nullptr;
}

std::optional<Frame> Stack::user_frame() const {
  const auto found = std::ranges::find_if(frames(), &Frame::is_users);
  return found != frames().end() ? std::optional(*found) : std::nullopt;
}

}  // namespace margay::hostcode
