#include "hostcode/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "base/text.h"
#include "hostcode/debug_information.h"
#include "hostcode/user_code.h"

namespace margay::hostcode {
namespace {

std::string function_name(Dwarf_Die* entry) {
  if (const char* mangled = text_of(entry, DW_AT_linkage_name)) return plain_name(mangled);
  const char* name = text_of(entry, DW_AT_name);
  return name != nullptr ? name : "";
}

std::string full_path(Dwarf_Die* unit, const char* file) {
  if (file == nullptr) return {};
  const char* folder = text_of(unit, DW_AT_comp_dir);
  return normal_path(file[0] == '/' || folder == nullptr ? file : std::string(folder) + "/" + file);
}

Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
  // Clang writes no index of addresses.
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) == 1) break;
  }
  return unit;
}

// `frame` arrives with the name of the enclosing symbol.
std::vector<Frame> frames_in_unit(Dwarf_Die* unit, Dwarf_Addr address, Frame frame) {
  if (Dwarf_Line* row = dwarf_getsrc_die(unit, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    frame.file = full_path(unit, dwarf_linesrc(row, nullptr, nullptr));
    frame.line = line;
  }
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);

  std::vector<Frame> frames;
  for (Dwarf_Die& scope : Scopes(unit, address)) {
    if (dwarf_tag(&scope) == DW_TAG_subprogram) break;
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    frames.push_back(frame);
    frames.back().function = function_name(&scope);
    frame.file = full_path(unit, dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), nullptr, nullptr));
    frame.line = number_of(&scope, DW_AT_call_line);
  }
  frames.push_back(std::move(frame));
  return frames;
}

// How far the object that holds `address` was moved when it was loaded.
std::optional<std::uintptr_t> load_bias_at(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    std::optional<std::uintptr_t> bias;
  } search = {address};
  const auto visit = [](dl_phdr_info* object, std::size_t, void* argument) {
    auto& [wanted, bias] = *static_cast<Search*>(argument);
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && wanted - object->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        bias = object->dlpi_addr;
    }
    return bias ? 1 : 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.bias;
}

// The loader's own name for an object may be empty, or relative to a folder that the program has left.
std::string path_mapped_at(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, nullptr, 16);
    if (begin <= address && address < end) return line.substr(std::min(line.find_first_of("/["), line.size()));
  }
  return {};
}

// A program or library that is loaded.
class LoadedObject {
 public:
  LoadedObject(std::string path, std::uintptr_t bias) : path_(std::move(path)) {
    // The symbols of the system and of frameworks are many, and of no use here.
    if (!session_ || is_system_object(path_) || is_framework_object(path_)) return;
    module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, bias, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  std::vector<Frame> frames_at(std::uintptr_t address) const {
    Frame frame = {.object = path_};
    if (is_system_object(path_)) return {frame};
    if (is_framework_object(path_)) return {{.object = path_, .owner = Owner::kFramework}};
    std::vector<Frame> frames = {frame};
    if (module_ != nullptr) {
      if (const char* symbol = dwfl_module_addrname(module_, address)) frame.function = plain_name(symbol);
      Dwarf_Addr bias = 0;
      Dwarf_Die* unit = unit_at(module_, address, bias);
      frames = unit != nullptr ? frames_in_unit(unit, address - bias, frame) : std::vector{frame};
    }
    for (Frame& each : frames) each.owner = owner_of(each.function, each.file);
    return frames;
  }

  void visit_unit(std::uintptr_t address, const UnitVisitor& visit) const {
    Dwarf_Addr bias = 0;
    if (Dwarf_Die* unit = module_ != nullptr ? unit_at(module_, address, bias) : nullptr) visit(unit, bias);
  }

 private:
  // Separate debug files are found by build id alone: the standard search may ask a server.
  static constexpr Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_build_id_find_elf,
                                                .find_debuginfo = dwfl_build_id_find_debuginfo};

  std::string path_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{dwfl_begin(&kCallbacks), &dwfl_end};
  Dwfl_Module* module_ = nullptr;
};

class Symbols {
 public:
  std::vector<Frame> frames_at(std::span<const std::uintptr_t> addresses) {
    if (!knows_all(addresses)) std::async(std::launch::async, [&] { learn(addresses); }).get();
    const Lock lock(mutex_);
    std::vector<Frame> frames;
    for (const std::uintptr_t address : addresses) std::ranges::copy(known_.at(address), std::back_inserter(frames));
    return frames;
  }

  void visit_unit(std::uintptr_t address, const UnitVisitor& visit) {
    const Lock lock(mutex_);
    if (const LoadedObject* object = object_at(address)) object->visit_unit(address, visit);
  }

 private:
  bool knows_all(std::span<const std::uintptr_t> addresses) {
    const Lock lock(mutex_);
    return std::ranges::all_of(addresses, [&](std::uintptr_t address) {
      mutex_.assert_held();
      return known_.contains(address);
    });
  }

  void learn(std::span<const std::uintptr_t> addresses) {
    const Lock lock(mutex_);
    for (const std::uintptr_t address : addresses) {
      if (!known_.contains(address)) known_[address] = look_up(address);
    }
  }

  std::vector<Frame> look_up(std::uintptr_t address) MARGAY_REQUIRES(mutex_) {
    const LoadedObject* const object = object_at(address);
    return object != nullptr ? object->frames_at(address) : std::vector{Frame{}};
  }

  const LoadedObject* object_at(std::uintptr_t address) MARGAY_REQUIRES(mutex_) {
    const std::optional<std::uintptr_t> bias = load_bias_at(address);
    if (!bias) return nullptr;
    auto object = objects_.find(*bias);
    if (object == objects_.end()) object = objects_.try_emplace(*bias, path_mapped_at(address), *bias).first;
    return &object->second;
  }

  Mutex mutex_;
  std::map<std::uintptr_t, LoadedObject> objects_ MARGAY_GUARDED_BY(mutex_);  // by their bias
  std::map<std::uintptr_t, std::vector<Frame>> known_ MARGAY_GUARDED_BY(mutex_);
};

Symbols& symbols() {
  static auto* const instance = new Symbols;  // never destroyed: leaks are reported after main
  return *instance;
}

}  // namespace

std::vector<Frame> look_up_frames(std::span<const std::uintptr_t> addresses) {
  return symbols().frames_at(addresses);
}

void with_unit_at(std::uintptr_t address, const UnitVisitor& visit) {
  std::async(std::launch::async, [&] { symbols().visit_unit(address, visit); }).get();
}

}  // namespace margay::hostcode
