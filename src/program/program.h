// PTX modules linked together and loaded on one device: one for an ordinary object, several for -rdc=true.
//
// A Program must outlive every launch of its kernels, and tools keep pointers into it until the process ends. Lowered
// code holds the addresses of variables, so a Program that is loaded again has them in the same places.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/mutex.h"
#include "memory/address_space.h"
#include "program/kernel.h"
#include "program/local_arrays.h"

namespace margay::program {

class Program;

// A variable in global or constant memory.
struct GlobalVariable {
  const Unit* unit;
  const ptx::Variable* syntax;
  memory::AllocationPtr allocation;
  bool shared_with_other_devices = false;
};

using Symbol = std::variant<const Function*, const GlobalVariable*, const SharedVariable*>;

// One module, with its names bound.
class Unit {
 public:
  Unit(const Program& program, std::shared_ptr<const ptx::Module> module)
      : program_(program), module_(std::move(module)) {}

  const Program& program() const { return program_; }
  const ptx::Module& module() const { return *module_; }
  // Null if the module does not declare the name, or nothing defines a variable that it declares.
  const Symbol* find(std::string_view name) const;
  // The name of an inlined function.
  std::string debug_string(const ptx::Location& location) const;
  const LocalArrays& local_arrays() const {
    return local_arrays_.get([this] { return std::make_unique<LocalArrays>(read_local_arrays(*module_)); });
  }

 private:
  friend class Program;

  const Program& program_;
  std::shared_ptr<const ptx::Module> module_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  Lazy<std::map<std::string_view, std::string>> debug_strings_;
  Lazy<LocalArrays> local_arrays_;
};

struct ThreadResources {
  unsigned registers = 0;
  unsigned local_bytes = 0;
};

struct LoadOptions {
  int device = 0;
  // What a thread of this kernel has in the binary's cubin, if it has one.
  std::function<std::optional<ThreadResources>(std::string_view kernel)> resources_of;
  // Storage that a __managed__ variable already has, because all devices share it.
  std::function<memory::AllocationPtr(std::string_view variable)> managed_storage;
};

class Program {
 public:
  // Allocates and initialises the variables. Throws Error if the modules do not link.
  Program(const std::vector<std::shared_ptr<const ptx::Module>>& modules, memory::AddressSpace& space,
          LoadOptions options);

  // By mangled name; null if there is none.
  Kernel* find_kernel(std::string_view name) const;
  const GlobalVariable* find_variable(std::string_view name) const;

  const std::deque<Unit>& units() const { return units_; }
  const std::deque<Function>& functions() const { return functions_; }
  std::vector<const GlobalVariable*> variables() const;
  // The functions that an indirect call could reach.
  const std::vector<const Function*>& address_taken() const;
  // A .shared, .global or .const variable that is declared inside a function; made on first use.
  Symbol inner_variable(const Unit& unit, const ptx::Variable& syntax) const;

  unsigned constant_bytes() const { return constant_bytes_; }
  const LoadOptions& options() const { return options_; }
  const memory::AddressSpace& space() const { return space_; }

  void release_variables();
  // Allocates and initialises again those that have been released. False if one cannot have its old address.
  bool restore_variables();

 private:
  Symbol define(const Unit& unit, const ptx::Variable& syntax) const MARGAY_REQUIRES(mutex_);
  void define_all(Unit& unit, ptx::Linkage linkage) MARGAY_REQUIRES(mutex_);
  void bind_declarations(Unit& unit) MARGAY_REQUIRES(mutex_);
  static void initialize(const GlobalVariable& variable);
  const Symbol* find(std::string_view name) const;

  memory::AddressSpace& space_;
  LoadOptions options_;
  unsigned constant_bytes_ = 0;
  std::deque<Unit> units_;
  std::deque<Function> functions_;
  std::unordered_map<std::string_view, Symbol> exported_;

  mutable Mutex mutex_;
  mutable std::deque<GlobalVariable> variables_ MARGAY_GUARDED_BY(mutex_);
  mutable std::deque<SharedVariable> shared_variables_ MARGAY_GUARDED_BY(mutex_);
  mutable std::map<const ptx::Variable*, Symbol> inner_variables_ MARGAY_GUARDED_BY(mutex_);
  Lazy<std::vector<const Function*>> address_taken_;
};

}  // namespace margay::program
