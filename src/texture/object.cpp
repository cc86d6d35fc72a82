#include "texture/object.h"

#include <atomic>
#include <map>

#include "base/mutex.h"

namespace margay::texture {
namespace {

struct Registry {
  Mutex mutex;
  std::map<std::uint64_t, std::shared_ptr<const Object>> live MARGAY_GUARDED_BY(mutex);
  std::atomic<std::uint64_t> last_handle = 0;
  std::atomic<std::uint64_t> withdrawals = 0;
};

Registry& registry() {
  static auto* const instance = new Registry;  // never destroyed: kernels may run during exit
  return *instance;
}

struct Remembered {
  std::uint64_t handle = 0;
  std::uint64_t withdrawals = 0;
  std::shared_ptr<const Object> object;
};

// More than the textures of a typical kernel, whose handles are consecutive.
constexpr std::size_t kRemembered = 16;

}  // namespace

std::uint64_t publish(Object object) {
  const Lock lock(registry().mutex);
  const std::uint64_t handle = ++registry().last_handle;
  registry().live.emplace(handle, std::make_shared<const Object>(std::move(object)));
  return handle;
}

void withdraw(std::uint64_t handle) {
  const Lock lock(registry().mutex);
  registry().live.erase(handle);
  ++registry().withdrawals;
}

const Object* find(std::uint64_t handle) {
  thread_local std::array<Remembered, kRemembered> cache;
  Remembered& entry = cache[handle % kRemembered];
  if (!entry.object || entry.handle != handle || entry.withdrawals != registry().withdrawals) {
    const Lock lock(registry().mutex);
    const auto found = registry().live.find(handle);
    entry = {handle, registry().withdrawals, found != registry().live.end() ? found->second : nullptr};
  }
  return entry.object.get();
}

bool was_published(std::uint64_t handle) {
  return handle != 0 && handle <= registry().last_handle;
}

}  // namespace margay::texture
