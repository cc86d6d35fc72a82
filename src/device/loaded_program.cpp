#include "device/loaded_program.h"

#include <algorithm>
#include <list>

#include "device/device.h"
#include "device/object.h"

namespace margay::device {

struct LoadedProgram::Linked {
  Linked(Code source, int device, const ManagedVariables& managed)
      : code(std::move(source)), program(code.units, space(), options_for(device, managed)) {}

  const Code code;
  program::Program program;

 private:
  program::LoadOptions options_for(int device, const ManagedVariables& managed) const {
    const auto resources_of = [this](std::string_view kernel) -> std::optional<program::ThreadResources> {
      const auto found = code.resources.find(kernel);
      if (found == code.resources.end()) return std::nullopt;
      return program::ThreadResources{found->second.registers, found->second.local_bytes};
    };
    const auto managed_storage = [managed](std::string_view name) {
      const auto found = managed.find(name);
      return found != managed.end() ? found->second : nullptr;
    };
    return {device, resources_of, managed_storage};
  }
};

namespace {

// More than the files of most programs that reset their device.
constexpr std::size_t kMostUnloaded = 32;

struct Programs {
  std::list<std::weak_ptr<LoadedProgram::Linked>> linked;
  std::list<std::shared_ptr<LoadedProgram>> unloaded;  // the oldest first
};

bool is_same_code(const Code& a, const Code& b) {
  const auto same_text = [](const auto& one, const auto& other) { return one == other || one->text == other->text; };
  const auto same_resources = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.registers == other.second.registers &&
           one.second.local_bytes == other.second.local_bytes;
  };
  return std::ranges::equal(a.units, b.units, same_text) &&
         std::ranges::equal(a.resources, b.resources, same_resources);
}

// It may be wrong, but only in saying yes.
bool declares_variable(std::string_view body) {
  for (const std::string_view space : {".global", ".const"}) {
    for (std::size_t at = body.find(space); at != std::string_view::npos; at = body.find(space, at + 1)) {
      if (at == 0 || std::isalnum(static_cast<unsigned char>(body[at - 1])) == 0) return true;
    }
  }
  return false;
}

// The device runtime finds a child's attributes in the program's own kernels.
bool can_serve_two_contexts(const program::Program& program) {
  return program.variables().empty() && std::ranges::none_of(program.functions(), [](const auto& function) {
           return function.is_defined() ? declares_variable(*function.syntax().body)
                                        : function.name().find("cuda") != std::string_view::npos;
         });
}

bool has_its_variables_in(const program::Program& program, int device, const ManagedVariables& managed) {
  return program.options().device == device && std::ranges::all_of(program.variables(), [&](const auto* variable) {
           if (!variable->syntax->managed) return true;
           const auto found = managed.find(variable->syntax->name);
           return found != managed.end() && found->second == variable->allocation;
         });
}

}  // namespace

std::shared_ptr<LoadedProgram> LoadedProgram::take_unloaded(const Code& code, int device,
                                                            const ManagedVariables& managed) {
  auto& unloaded = lasting<Programs>().unloaded;
  const auto fits = [&](const std::shared_ptr<LoadedProgram>& each) {
    return is_same_code(each->linked_->code, code) && has_its_variables_in(each->program(), device, managed);
  };
  const auto oldest = std::ranges::find_if(unloaded, fits);
  if (oldest == unloaded.end()) return nullptr;
  std::shared_ptr<LoadedProgram> found = *oldest;
  // Under check a variable's address is never used again, so that a stale pointer is caught.
  if (space().exact() && !found->program().variables().empty()) return nullptr;
  if (!found->linked_->program.restore_variables()) {
    found->release_variables();
    return nullptr;
  }
  unloaded.erase(oldest);
  return found;
}

std::shared_ptr<LoadedProgram> LoadedProgram::load(const Code& code, int device, const ManagedVariables& managed) {
  if (std::shared_ptr<LoadedProgram> unloaded = take_unloaded(code, device, managed)) return unloaded;
  auto& all = lasting<Programs>().linked;
  std::erase_if(all, [](const auto& each) { return each.expired(); });
  for (const auto& each : all) {
    std::shared_ptr<Linked> linked = each.lock();
    if (linked && is_same_code(linked->code, code) && can_serve_two_contexts(linked->program))
      return std::make_shared<LoadedProgram>(std::move(linked), true);
  }
  auto linked = std::make_shared<Linked>(code, device, managed);
  if (linked->program.variables().empty()) all.emplace_back(linked);
  return std::make_shared<LoadedProgram>(std::move(linked), false);
}

const program::Program& LoadedProgram::program() const {
  return linked_->program;
}

program::Kernel* LoadedProgram::find_kernel(std::string_view name) {
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second.kernel;
  program::Kernel* kernel = program().find_kernel(name);
  if (kernel == nullptr) return nullptr;
  auto copy = is_guest_ ? std::make_unique<program::Kernel>(kernel->function) : nullptr;
  if (copy) kernel = copy.get();
  kernels_.emplace(name, Found{kernel, kernel->needs, std::move(copy)});
  return kernel;
}

void LoadedProgram::release_variables() const {
  for (const program::GlobalVariable* variable : program().variables()) {
    if (!variable->syntax->managed) space().release(variable->allocation);
  }
}

void LoadedProgram::unload() {
  release_variables();
  for (const auto& [name, found] : kernels_) found.kernel->needs = found.as_built;
  auto& unloaded = lasting<Programs>().unloaded;
  unloaded.push_back(shared_from_this());
  if (config().tools.empty() && unloaded.size() > kMostUnloaded) unloaded.pop_front();
}

}  // namespace margay::device
