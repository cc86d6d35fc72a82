// What can be put in a stream or be a node of a graph. An operation has been checked, and can become work any number
// of times.
#pragma once

#include <functional>
#include <variant>

#include "device/stream.h"
#include "hostcode/stack.h"
#include "sched/transfers.h"

namespace margay::device {

struct Function;
class Module;
struct GraphAllocation;
struct Condition;

struct Empty {};

struct KernelLaunch {
  const Function* function = nullptr;
  std::shared_ptr<Module> module;  // keeps the function, since a graph may outlive an unloading
  card::LaunchShape shape;
  std::vector<std::byte> arguments;
  hostcode::Stack host_stack;
  const void* named_as = nullptr;  // the pointer or handle that the program gave
  Attributes attributes;
  bool programmatic = false;  // it may start before the kernel ahead of it in its stream has ended
};

// A memset if it has no source.
struct Copy {
  sched::Region destination;
  std::optional<sched::Region> source;
  sched::Fill fill;
  sched::Extent extent;
  std::string_view call;
  hostcode::Stack host_stack;
  std::shared_ptr<void> staging;
  bool returns_once_staged = false;  // see sched::Operation
  bool reads_source_late = false;    // a pageable source is not staged, but read in stream order

  bool empty() const { return extent.width == 0 || extent.height == 0 || extent.depth == 0; }
};

// A routine of cuBLAS or its kin. In a graph it passes for the kernel that a GPU would run.
struct LibraryCall {
  sched::Action action;
  hostcode::Stack host_stack;
};

struct HostCall {
  void (*function)(void*) = nullptr;
  void* data = nullptr;
};

// The rest occur only in graphs.
struct EventRecord {
  EventPtr event;
};
struct EventWait {
  EventPtr event;
};
struct MemoryAllocation {
  std::shared_ptr<GraphAllocation> memory;
};
struct MemoryFree {
  Address address;
  std::weak_ptr<GraphAllocation> memory;
};
struct ChildGraph {};
struct Conditional {
  enum class Kind : std::uint8_t { kIf, kWhile, kSwitch };

  Kind kind = Kind::kIf;
  std::shared_ptr<Condition> condition;
};

using Operation = std::variant<Empty, KernelLaunch, Copy, HostCall, EventRecord, EventWait, MemoryAllocation,
                               MemoryFree, ChildGraph, Conditional, LibraryCall>;

// These touch nothing that the API's lock guards, so a worker may call them.
std::shared_ptr<sched::Grid> make_work(KernelLaunch launch);
sched::WorkPtr make_work(sched::Gpu& gpu, Copy copy);
sched::WorkPtr make_work(sched::Gpu& gpu, LibraryCall call);
sched::WorkPtr make_work(sched::Gpu& gpu, HostCall call);
// Runs the program's code on a host thread, even after a fault, and passes it the device's state.
sched::WorkPtr make_callback(sched::Gpu& gpu, std::function<void(Status)> callback);

// For a node that the call at hand makes or changes. Null if there are no tools.
std::shared_ptr<sched::NodeRecord> record_node(const Operation& operation);

// The calling thread's stack, if there is a tool to show it.
hostcode::Stack stack_for_tools();

}  // namespace margay::device
