// One API call on one host thread.
//
// A call holds the one lock that guards everything in this folder, and lets go of it only to wait or to run the
// program's own code. Work never takes it. A call that the device turns down throws CallFailure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sched/tool.h"

namespace margay::device {

class Context;

enum class Api : std::uint8_t { kRuntime, kDriver };
enum class CaptureMode : std::uint8_t { kGlobal, kThreadLocal, kRelaxed };

class Call {
 public:
  // `name` is static text.
  Call(std::string_view name, Api api);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  static Call& current();
  std::string_view name() const { return name_; }
  Api api() const { return api_; }

  // For a catch block: tells the tools and returns the code for the program. Anything but a CallFailure is margay's
  // own trouble, and ends the process.
  Status handle_exception();

 private:
  std::string_view name_;
  Api api_;
  Call* outer_;
  bool locked_here_;
};

// Lets other threads call in for a while. Whatever has a handle may be destroyed meanwhile.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
};

struct HostThread {
  std::uint64_t id = 0;
  Status last_error = Status::kSuccess;
  std::vector<Context*> contexts;  // the current one is last
  int first_device = 0;            // where the runtime starts without cudaSetDevice
  CaptureMode capture_mode = CaptureMode::kGlobal;
  bool per_thread_default = false;  // the call at hand is a _ptsz or _ptds form
  bool in_callback = false;

  // What <<<...>>> has said; its arguments may hold other launches.
  struct Configuration {
    Dim3 grid;
    Dim3 block;
    std::size_t shared = 0;
    void* stream = nullptr;
  };
  std::vector<Configuration> configurations;
};

// Unlike a thread_local object, the main thread's outlives the program's static destructors.
HostThread& this_thread();

struct CallFailure {
  sched::FailedCall call;
};

[[noreturn]] void fail(Status status, std::string reason, std::string remedy = {});

inline void require(bool condition, const char* reason_if_not, Status status = Status::kInvalidValue) {
  if (!condition) fail(status, reason_if_not);
}

// Ends the process, because the call at hand asks for something that margay lacks.
[[noreturn]] void unsupported(std::string_view what);

}  // namespace margay::device
