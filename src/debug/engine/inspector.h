// Answers questions about a device that stands still, and keeps the focus: the thread that they are about.
#pragma once

#include <functional>

#include "debug/engine/scope.h"

namespace margay::debug {

// All that stands still.
struct Scene {
  const Device& device;
  std::vector<exec::Cluster*> clusters;  // none while the host is what has stopped
  // The warp that was running, and the instruction that it had begun or was about to.
  exec::Warp* warp = nullptr;
  const program::Instruction* instruction = nullptr;
  hostcode::Stack host_stack;

  // In the order of grids and ranks.
  std::vector<exec::Block*> blocks() const;
  std::optional<Thread> thread_in(exec::Warp& of, unsigned lane) const;
  std::optional<Thread> find(ThreadId id) const;
  std::optional<Thread> first_in(const exec::Block& block) const;
};

class Inspector {
 public:
  // `before_change` is as Scope's.
  Inspector(Scene scene, std::function<void()> before_change)
      : scene_(std::move(scene)), before_change_(std::move(before_change)) {}

  // Puts the stop's thread in focus, or else one that was running, and fills in where it stands.
  void arrive(Stop& stop);
  // What the call just before the focus has returned.
  std::optional<Item> returned_value() const;
  // Throws Error.
  Reply answer(const Request& request);

 private:
  const Thread& focus() const;
  Scope scope_at(unsigned frame) const;
  std::vector<Frame> backtrace(bool with_ancestors) const;
  std::vector<Item> variables(unsigned frame, bool parameters) const;
  std::vector<Item> registers(const Request& request) const;
  std::vector<Item> across_lanes(const Request& request) const;
  std::vector<Item> names(unsigned frame) const;
  Reply answer_about_value(const Request& request) const;

  Scene scene_;
  std::function<void()> before_change_;
  std::optional<Thread> focus_;
};

}  // namespace margay::debug
