// What names mean in one frame of one thread, or, without a thread, in the program as a whole.
#pragma once

#include "debug/engine/device.h"
#include "debug/engine/thread.h"
#include "debug/values/value.h"

namespace margay::debug {

class Scope final : public Context {
 public:
  explicit Scope(const Device& device) : device_(device) {}
  Scope(const Device& device, const Thread& thread, const Level& level)
      : device_(device), thread_(thread), level_(level) {}

  std::optional<Value> find(std::string_view name) override;
  const Type* find_type(std::string_view name) override;
  std::string explain_absence(std::string_view name) override;
  std::string read(Address address, std::uint64_t size) override;
  void write(Address address, std::string_view bytes) override;

  const std::optional<Thread>& thread() const { return thread_; }
  const Level& level() const { return level_; }
  Value value_of(const Variable& variable);
  // Triton describes each value that leads to a variable under its name. This is the last that has been made.
  const Variable& latest_version_of(const Variable& variable);
  // Whether both are in one allocation.
  bool lie_together(Address a, Address b) const;
  // The names of the variables outside functions in which it could lie.
  std::vector<std::string> globals_near(Address address) const;
  // Those that hold a value here, as "$r1".
  std::vector<std::string> register_names() const;

  // Called before anything is changed, and may throw Error to prevent it. Without it nothing can be.
  std::function<void()> before_change;

 private:
  // The frame's own first.
  std::vector<const program::Unit*> units() const;
  std::optional<Value> find_predefined(std::string_view name) const;
  std::optional<Value> find_register(std::string_view name);
  std::optional<Value> find_global(const program::Unit& unit, std::string_view name) const;
  std::optional<Expression> find_declared(std::string_view name) const;
  std::optional<Address> address_in_frame(std::string_view symbol) const;
  std::optional<Address> address_of(const program::Symbol& symbol) const;
  Value in_registers(const Type& type, std::vector<const program::Code::Register*> registers);
  void allow_change() const;

  const Device& device_;
  std::optional<Thread> thread_;
  Level level_;
  unsigned declarations_deep_ = 0;
};

}  // namespace margay::debug
