#include "device/error_log.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "device/call.h"

namespace margay::device {
namespace {

constexpr int kLogLevelError = 0;

struct LogCallback final : Object {
  static constexpr std::string_view kNoun = "log callback";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  LogFunction function = nullptr;
  void* data = nullptr;
};
using LogCallbacks = std::vector<std::shared_ptr<LogCallback>>;

// A call that fails in a callback would otherwise call it again, without end.
thread_local bool is_logging = false;

}  // namespace

Handle add_log_callback(LogFunction function, void* data) {
  const auto callback = create<LogCallback>();
  callback->function = function;
  callback->data = data;
  lasting<LogCallbacks>().push_back(callback);
  return callback->handle();
}

void remove_log_callback(const void* handle) {
  const auto callback = lookup<LogCallback>(handle);
  withdraw(*callback);
  std::erase(lasting<LogCallbacks>(), callback);
}

void log_error(std::string_view call, std::string_view reason) {
  const LogCallbacks callbacks = lasting<LogCallbacks>();
  if (callbacks.empty() || std::exchange(is_logging, true)) return;
  const Unlocked unlocked;
  for (const auto& callback : callbacks) {
    std::string message = fmt::format("{}: {}", call, reason);
    callback->function(callback->data, kLogLevelError, message.data(), message.size());
  }
  is_logging = false;
}

}  // namespace margay::device
