#include "device/call.h"

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <mutex>

#include "base/diagnostics.h"
#include "base/out_of_memory.h"
#include "device/context.h"
#include "device/device.h"
#include "device/error_log.h"
#include "sched/threads.h"

namespace margay::device {
namespace {

// A Call holds it, and so takes the place of annotations on all that it guards.
std::mutex api_mutex;
thread_local bool holds_lock = false;
thread_local Call* current_call = nullptr;
thread_local HostThread* host_thread = nullptr;

void lock() {
  api_mutex.lock();
  holds_lock = true;
}

void unlock() {
  holds_lock = false;
  api_mutex.unlock();
}

// The driver API lacks some of the runtime's codes, and otherwise has the same numbers.
Status as_driver_code(Status status) {
  switch (status) {
    case Status::kInvalidConfiguration:
    case Status::kInvalidPitchValue:
    case Status::kInvalidDevicePointer:
    case Status::kInvalidMemcpyDirection:
      return Status::kInvalidValue;
    case Status::kInvalidSymbol:
      return Status::kSymbolNotFound;
    case Status::kInvalidDeviceFunction:
      return Status::kInvalidResourceHandle;
    default:
      return status;
  }
}

void end_thread(void* state) {
  const std::unique_ptr<HostThread> ending(static_cast<HostThread*>(state));
  const Call call("the end of a thread", Api::kRuntime);
  retire_per_thread_streams(ending->id);
  host_thread = nullptr;
}

pthread_key_t watch_threads() {
  pthread_key_t key{};
  pthread_key_create(&key, end_thread);
  // Another thread may hold the lock at a fork, and the child still unregisters its code when it exits.
  pthread_atfork(nullptr, nullptr, [] {
    if (!holds_lock) std::construct_at(&api_mutex);
  });
  return key;
}

}  // namespace

Call::Call(std::string_view name, Api api)
    : name_(name), api_(api), outer_(std::exchange(current_call, this)), locked_here_(!holds_lock) {
  if (locked_here_) lock();
}

Call::~Call() {
  current_call = outer_;
  if (locked_here_) unlock();
}

Call& Call::current() {
  return *current_call;
}

Status Call::handle_exception() {
  try {
    throw;
  } catch (CallFailure& failed) {
    sched::FailedCall& call = failed.call;
    call.name = name_;
    call.driver_api = api_ == Api::kDriver;
    if (call.driver_api) {
      call.failure.status = as_driver_code(call.failure.status);
    } else {
      this_thread().last_error = call.failure.status;
    }
    try {
      for (sched::Tool* tool : config().tools) tool->on_failed_call(call);
    } catch (const std::exception&) {
      sched::refuse_for_exception();
    }
    log_error(name_, call.failure.reason);
    return call.failure.status;
  } catch (const Error& error) {
    refuse(error.what());
  } catch (const std::bad_alloc&) {
    refuse_for_lack_of_memory();
  } catch (const std::exception& error) {
    refuse(fmt::format("{} failed inside margay: {}", name_, error.what()));
  }
}

Unlocked::Unlocked() {
  unlock();
}

Unlocked::~Unlocked() {
  lock();
}

HostThread& this_thread() {
  if (host_thread == nullptr) {
    static const pthread_key_t kKey = watch_threads();
    static std::atomic<std::uint64_t> threads_seen = 0;
    host_thread = new HostThread{.id = ++threads_seen};
    pthread_setspecific(kKey, host_thread);
  }
  return *host_thread;
}

void fail(Status status, std::string reason, std::string remedy) {
  throw CallFailure{{.failure = {status, std::move(reason), std::move(remedy)}}};
}

void unsupported(std::string_view what) {
  throw Error(fmt::format("the program calls {} with {}, which margay does not support", Call::current().name(), what));
}

}  // namespace margay::device
