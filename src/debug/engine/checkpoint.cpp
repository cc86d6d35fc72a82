#include "debug/engine/checkpoint.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

#include "base/diagnostics.h"
#include "sched/dispatcher.h"
#include "session/files.h"
#include "session/member.h"

namespace margay::debug {
namespace {

// Managed, registered and mapped memory may be in shared mappings, which a fork does not copy.
bool make_guest_memory_private(const memory::AddressSpace& space) {
  std::vector<memory::AllocationPtr> allocations = space.allocations();
  std::erase_if(allocations,
                [](const auto& each) { return !is_host_visible(each->kind) && each->kind != memory::Kind::kMapped; });
  if (allocations.empty()) return true;
  std::vector<std::pair<std::uintptr_t, std::uintptr_t>> shared;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, &rest, 16);
    const auto lies_inside = [&](const memory::AllocationPtr& each) {
      const auto bytes = reinterpret_cast<std::uintptr_t>(each->bytes);
      return bytes < end && begin < bytes + each->reach;
    };
    if (std::string_view(rest).starts_with(" rw-s") && std::ranges::any_of(allocations, lies_inside))
      shared.emplace_back(begin, end);
  }
  return std::ranges::all_of(shared, [](const auto& range) {
    void* const place = reinterpret_cast<void*>(range.first);
    const std::size_t size = range.second - range.first;
    void* const copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    std::memcpy(copy, place, size);
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED;
  });
}

// A pipe or a lock that a checkpoint held would outlast the program's closing it.
Channel keep_only(Channel channel) {
  constexpr int kKept = STDERR_FILENO + 1;
  dup2(channel.socket().release(), kKept);
  session::close_descriptors_from(kKept + 1);
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (int number = 0; number < kKept; ++number) dup2(nothing.get(), number);
  return Channel(Descriptor(kKept));
}

// Returns only in a copy.
ReplayTask await_task(Channel channel) {
  (void)signal(SIGCHLD, SIG_DFL);
  while (std::optional<Request> request = channel.receive_request()) {
    if (request->verb == Verb::kKill) continue;  // meant for a copy that had ended already
    const pid_t copy = fork();
    if (copy == 0) return {std::move(channel), std::move(*request)};
    if (copy > 0) TEMP_FAILURE_RETRY(waitpid(copy, nullptr, 0));
    channel.send(Reply{.ended = true});
  }
  _exit(0);
}

}  // namespace

std::variant<Channel, ReplayTask> take_checkpoint(sched::Scheduler& scheduler, const Device& device) {
  auto [near, far] = Channel::make_pair();
  const pid_t child = scheduler.dispatcher().fork_worker([&] {
    const Lock lock(device.mutex());
    return fork();
  });
  if (child != 0) {
    int status = 0;
    // The program waits until shared memory is copied. It may also have reaped the child itself.
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (child < 0 || status != 0) throw Error("there is no room for another process");
    return std::move(near);
  }
  near.socket().release();
  Channel channel = keep_only(std::move(far));
  session::leave();
  if (!make_guest_memory_private(scheduler.space())) _exit(1);
  // The checkpoint is an orphan, so that a program which waits for its children does not wait for it.
  if (const pid_t checkpoint = fork(); checkpoint != 0) _exit(checkpoint < 0 ? 1 : 0);
  return await_task(std::move(channel));
}

}  // namespace margay::debug
