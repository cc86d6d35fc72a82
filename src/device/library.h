// Code and its kernels, apart from any context and loaded into one, as the driver API has them:
//
//   Library  --loaded in a context-->  Module
//   Kernel   --loaded in a context-->  Function
//
// A fat binary that the runtime registers is a Library, read when it is first needed. All four are freed once they have
// been unloaded, and no graph or pending work names the module.
#pragma once

#include <functional>

#include "device/code.h"
#include "device/context.h"
#include "device/loaded_program.h"

namespace margay::device {

class Library;
class Module;

struct Kernel final : Object {
  static constexpr std::string_view kNoun = "kernel";

  Kernel(Library& in, std::string mangled) : library(in), name(std::move(mangled)) {}

  Library& library;
  const std::string name;
  const void* host_function = nullptr;  // if the runtime registered it
  // What cuKernelSetAttribute or cudaFuncSetAttribute has set, by device and FunctionAttribute.
  // It holds in later contexts too.
  std::map<std::pair<int, int>, int> attributes;
};

struct Function final : Object {
  static constexpr std::string_view kNoun = "function";

  Function(Module& in, program::Kernel& entry);

  Device& device() const;
  // Some limits can no longer be changed afterwards.
  void note_launch() const;

  Module& module;
  program::Kernel& kernel;
  const std::string name;
  bool prints = false;
  bool uses_heap = false;
  int cluster_policy = 0;
  int cache_config = 0;             // a cudaFuncCache
  Dim3 cluster_wanted = {0, 0, 0};  // cudaFuncSetAttribute gives it one axis at a time
};

class Module final : public Object, public std::enable_shared_from_this<Module> {
 public:
  static constexpr std::string_view kNoun = "module";

  Module(Library& of, Context& in, std::shared_ptr<LoadedProgram> program);

  // Null if there is none of that name.
  Function* find_function(std::string_view name);
  memory::AllocationPtr find_variable(std::string_view name) const;
  // Releases all variables but the managed ones, which are the library's.
  void unload();

  Library& library;
  Context& context;

 private:
  const std::shared_ptr<const Library> keeps_library_;
  const std::shared_ptr<LoadedProgram> program_;
  std::map<std::string, std::shared_ptr<Function>, std::less<>> functions_;
};

class Library final : public Object, public std::enable_shared_from_this<Library> {
 public:
  static constexpr std::string_view kNoun = "library";

  // Gets the words that name what is wanted, for messages.
  using Reader = std::function<Code(std::string_view subject)>;
  explicit Library(Reader read) : read_(std::move(read)) {}

  // `wanted` is the mangled name of the kernel or variable that it is loaded for, if any.
  Module& module_in(Context& context, std::string_view wanted = {});
  Kernel& kernel(std::string_view name);
  std::vector<std::string_view> kernel_names();
  const Code& code(std::string_view wanted = {});

  // Of one that cuModuleLoad made.
  bool is_module = false;

  // The storage that all its modules share for a __managed__ variable; null before the first is loaded.
  memory::AllocationPtr managed_variable(std::string_view name) const;

  // One that cuModuleLoad made ends with its module.
  void unload_from(const Context& context);
  // Waits for the contexts that it is loaded in.
  void unload();

 private:
  void release();

  Reader read_;
  std::optional<Code> code_;
  std::map<const Context*, std::shared_ptr<Module>> modules_;
  std::map<std::string, std::shared_ptr<Kernel>, std::less<>> kernels_;
  ManagedVariables managed_;
};

Library& create_library(Library::Reader read);
Library& create_library(Code code);

Function& function_of(const Kernel& kernel, Context& context);

void unload_modules(const Context& context);

}  // namespace margay::device
