// The cubins that nvJitLink hands out carry the PTX of their inputs. Inputs that hold only LTO-IR are linked a second
// time, with -ptx.
#include <algorithm>

#include "api/entry_points.h"
#include "base/diagnostics.h"
#include "base/mutex.h"
#include "image/carried_ptx.h"
#include "image/device_code.h"
#include "session/files.h"

namespace margay::api {
namespace {
namespace nvjitlink {

// An nvJitLinkResult is 0 for success.
using Handle = void*;
constexpr int kNullInput = 10;

enum class InputType : int { kCubin = 1, kPtx, kLtoIr, kFatBinary, kObject, kLibrary, kAny = 10 };

struct Input {
  InputType type;
  std::string bytes;
};

struct Link {
  std::vector<std::string> options;
  std::vector<Input> inputs;
  std::string cubin;  // with its PTX, once that has been asked for
};

struct State {
  RecursiveMutex mutex;
  Exports real MARGAY_GUARDED_BY(mutex);
  std::map<Handle, Link> links MARGAY_GUARDED_BY(mutex);
};

State& state() {
  static auto* const instance = new State;  // never destroyed: the program may link after main
  return *instance;
}

// "nvJitLinkCreate" from "__nvJitLinkCreate_13_0": the header calls a name for each release.
std::string_view unversioned(std::string_view name) {
  name.remove_prefix(name.find_first_not_of('_'));
  return name.substr(0, name.find('_'));
}

template <class... Parameters>
int call_real(std::string_view name, Parameters... arguments) {
  Lock lock(state().mutex);
  const auto found = std::ranges::find(state().real, name, [](const auto& each) { return unversioned(each.first); });
  void* const function = found->second;
  lock.unlock();
  return reinterpret_cast<int (*)(Parameters...)>(function)(arguments...);
}

// A link is used by one thread at a time.
Link& link_of(Handle handle) {
  const Lock lock(state().mutex);
  return state().links[handle];
}

int fetch(Handle handle, const std::string& getter, std::string& bytes) {
  std::size_t size = 0;
  if (const int result = call_real(getter + "Size", handle, &size)) return result;
  bytes.resize(size);
  return call_real(getter, handle, bytes.data());
}

std::string without_terminator(std::string text) {
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

// Nothing if the input can only be compiled from LTO-IR.
std::optional<std::vector<std::string>> ptx_in(const Input& input) {
  const std::optional<image::ElfFile> elf = image::ElfFile::parse(input.bytes);
  std::vector<std::string> texts;
  std::vector<image::FatBinary> units;
  if (elf && elf->header().e_machine == EM_CUDA) {
    for (const image::Bytes text : carried_ptx(*elf)) texts.emplace_back(text);
  } else if (elf || input.bytes.starts_with("!<arch>")) {
    units = image::relocatable_units(input.bytes);
  } else if (image::FatBinary::starts(input.bytes)) {
    units = image::FatBinary::parse_all(input.bytes);
  } else if (input.type != InputType::kLtoIr && input.bytes.find(".version") != std::string::npos) {
    texts.push_back(without_terminator(input.bytes));
  } else {
    return std::nullopt;
  }
  for (const image::FatBinary& unit : units) {
    if (unit.oldest_ptx() == nullptr) return std::nullopt;
    texts.push_back(unit.oldest_ptx()->unpack());
  }
  return texts;
}

// Empty if that fails; the functions that it should have defined are then missed by name.
std::string link_to_ptx(const Link& link, const std::vector<const Input*>& inputs) {
  std::vector<const char*> options = {"-ptx"};
  for (const std::string& option : link.options) options.push_back(option.c_str());
  Handle second = nullptr;
  int result = call_real("nvJitLinkCreate", &second, static_cast<std::uint32_t>(options.size()), options.data());
  for (const Input* input : inputs) {
    if (result == 0)
      result = call_real("nvJitLinkAddData", second, input->type, input->bytes.data(), input->bytes.size(), "input");
  }
  std::string ptx;
  if (result == 0) result = call_real("nvJitLinkComplete", second);
  if (result == 0) result = fetch(second, "nvJitLinkGetLinkedPtx", ptx);
  call_real("nvJitLinkDestroy", &second);
  return result == 0 ? without_terminator(std::move(ptx)) : "";
}

int complete_cubin(Handle handle) noexcept {
  try {
    Link& link = link_of(handle);
    if (!link.cubin.empty()) return 0;
    std::string cubin;
    if (const int result = fetch(handle, "nvJitLinkGetLinkedCubin", cubin)) return result;
    std::vector<std::string> texts;
    std::vector<const Input*> optimised;
    for (const Input& input : link.inputs) {
      if (auto found = ptx_in(input)) {
        std::ranges::move(*found, std::back_inserter(texts));
      } else {
        optimised.push_back(&input);
      }
    }
    if (!optimised.empty()) texts.push_back(link_to_ptx(link, optimised));
    std::erase(texts, "");
    link.cubin = image::carry_ptx(std::move(cubin), std::vector<std::string_view>(texts.begin(), texts.end()));
    return 0;
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

int create(Handle* handle, std::uint32_t count, const char** options) {
  const int result = call_real("nvJitLinkCreate", handle, count, options);
  if (result == 0) link_of(*handle) = {.options = {options, options + count}};
  return result;
}

int destroy(Handle* handle) {
  if (handle != nullptr) {
    const Lock lock(state().mutex);
    state().links.erase(*handle);
  }
  return call_real("nvJitLinkDestroy", handle);
}

int add_data(Handle handle, InputType type, const char* data, std::size_t size, const char* name) {
  const int result = call_real("nvJitLinkAddData", handle, type, data, size, name);
  if (result == 0) link_of(handle).inputs.push_back({type, {data, size}});
  return result;
}

int add_file(Handle handle, InputType type, const char* path) noexcept {
  const int result = call_real("nvJitLinkAddFile", handle, type, path);
  try {
    if (result == 0) link_of(handle).inputs.push_back({type, session::read_file(path)});
    return result;
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

int get_cubin_size(Handle handle, std::size_t* size) {
  const int result = size != nullptr ? complete_cubin(handle) : kNullInput;
  if (result == 0) *size = link_of(handle).cubin.size();
  return result;
}

int get_cubin(Handle handle, char* bytes) {
  const int result = bytes != nullptr ? complete_cubin(handle) : kNullInput;
  if (result == 0) std::ranges::copy(link_of(handle).cubin, bytes);
  return result;
}

}  // namespace nvjitlink
}  // namespace

void* wrap_nvjitlink(std::string_view name, const Exports& exports) {
  nvjitlink::State& state = nvjitlink::state();
  const Lock lock(state.mutex);
  // A second nvJitLink in the process is left as it is, and its cubins are refused for their lack of PTX.
  if (state.real.empty()) state.real = exports;
  if (state.real == exports) {
    const std::string_view plain = nvjitlink::unversioned(name);
    if (plain == "nvJitLinkCreate") return reinterpret_cast<void*>(nvjitlink::create);
    if (plain == "nvJitLinkDestroy") return reinterpret_cast<void*>(nvjitlink::destroy);
    if (plain == "nvJitLinkAddData") return reinterpret_cast<void*>(nvjitlink::add_data);
    if (plain == "nvJitLinkAddFile") return reinterpret_cast<void*>(nvjitlink::add_file);
    if (plain == "nvJitLinkGetLinkedCubinSize") return reinterpret_cast<void*>(nvjitlink::get_cubin_size);
    if (plain == "nvJitLinkGetLinkedCubin") return reinterpret_cast<void*>(nvjitlink::get_cubin);
  }
  return exports.find(name)->second;
}

}  // namespace margay::api
