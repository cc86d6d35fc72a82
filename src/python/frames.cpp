#include "python/frames.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include "base/diagnostics.h"
#include "base/text.h"
#include "hostcode/stack.h"
#include "python/findings.h"
#include "session/protocol.h"

namespace margay::python {
namespace {

// Of a runaway recursion, the innermost calls tell all there is.
constexpr std::size_t kDeepestStack = 128;

// Offsets in CPython's structures, from the headers of each release.
struct Layout {
  std::string_view release;
  unsigned frame;                      // in PyThreadState
  std::optional<unsigned> via_cframe;  // in the _PyCFrame that `frame` points to, if it does
  unsigned caller, code, instruction;  // in a frame
  unsigned file, function;             // in PyCodeObject
  // In PyCodeObject too. Without it `instruction` is an index, and with it a pointer.
  std::optional<unsigned> first_instruction;
};

constexpr Layout kLayouts[] = {
    {"3.10.", 24, {}, 24, 32, 96, 104, 112, {}}, {"3.11.", 56, 8, 48, 32, 56, 112, 120, 184},
    {"3.12.", 56, 0, 8, 0, 56, 112, 120, 192},   {"3.13.", 72, {}, 8, 0, 56, 112, 120, 200},
    {"3.14.", 72, {}, 8, 0, 56, 112, 120, 208},
};
constexpr unsigned kTypeOffset = 8;  // in any PyObject
constexpr int kInstructionBytes = 2;
constexpr std::uintptr_t kReferenceTag = 3;  // the low bits of a frame's references

using Pointer = const char*;

template <class T>
T field(Pointer object, unsigned offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

template <class T>
T* find_symbol(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

std::string object_holding(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  std::error_code ignored;
  const bool is_library = base_name(info.dli_fname).starts_with("libpython");
  return std::filesystem::canonical(is_library ? info.dli_fname : "/proc/self/exe", ignored);
}

class Interpreter final : public hostcode::FrameProvider {
 public:
  explicit Interpreter(const Layout& layout) : layout_(layout), object_(object_holding(code_type_)) {}

  std::vector<hostcode::Frame> frames() const override {
    std::vector<hostcode::Frame> frames;
    for (Pointer frame = innermost(); frame != nullptr && frames.size() < kDeepestStack;
         frame = field<Pointer>(frame, layout_.caller)) {
      const auto code = reinterpret_cast<Pointer>(field<std::uintptr_t>(frame, layout_.code) & ~kReferenceTag);
      // Where C calls Python there is a frame that stands for no code.
      if (code == nullptr || field<const void*>(code, kTypeOffset) != code_type_) continue;
      std::string file = text_of(field<Pointer>(code, layout_.file));
      if (file == "<shim>") continue;
      frames.push_back({.function = text_of(field<Pointer>(code, layout_.function)),
                        .file = std::move(file),
                        .line = line_of(frame, code)});
    }
    return frames;
  }

  bool is_interpreter(const hostcode::Frame& native) const override {
    return native.object == object_ || native.object.find("/lib-dynload/") != std::string::npos;
  }

 private:
  Pointer innermost() const {
    const Pointer thread = is_initialized_() != 0 ? this_thread_() : nullptr;
    const Pointer frame = thread != nullptr ? field<Pointer>(thread, layout_.frame) : nullptr;
    return frame != nullptr && layout_.via_cframe ? field<Pointer>(frame, *layout_.via_cframe) : frame;
  }

  unsigned line_of(Pointer frame, Pointer code) const {
    const auto offset = layout_.first_instruction
                            ? field<Pointer>(frame, layout_.instruction) - (code + *layout_.first_instruction)
                            : field<int>(frame, layout_.instruction) * kInstructionBytes;
    return std::max(address_to_line_(code, static_cast<int>(offset)), 0);
  }

  std::string text_of(Pointer unicode) const {
    std::u32string text(length_of_(unicode), 0);
    copy_characters_(unicode, text.data(), static_cast<std::ptrdiff_t>(text.size()), 0);
    // Python stands for a byte of a path that is not UTF-8 by a lone surrogate.
    std::ranges::replace_if(text, [](char32_t each) { return each >= 0xd800 && each <= 0xdfff; }, U'\uFFFD');
    return std::filesystem::path(text).native();
  }

  const Layout& layout_;
  const void* code_type_ = find_symbol<void>("PyCode_Type");
  int (*is_initialized_)() = find_symbol<int()>("Py_IsInitialized");
  Pointer (*this_thread_)() = find_symbol<Pointer()>("PyGILState_GetThisThreadState");
  int (*address_to_line_)(Pointer, int) = find_symbol<int(Pointer, int)>("PyCode_Addr2Line");
  std::ptrdiff_t (*length_of_)(Pointer) = find_symbol<std::ptrdiff_t(Pointer)>("PyUnicode_GetLength");
  void (*copy_characters_)(Pointer, char32_t*, std::ptrdiff_t,
                           int) = find_symbol<void(Pointer, char32_t*, std::ptrdiff_t, int)>("PyUnicode_AsUCS4");
  std::string object_;
};

bool is_set(const char* flag) {
  const int* const value = find_symbol<int>(flag);
  return value != nullptr && *value != 0;
}

bool has_hooks() {
  const char* const path = std::getenv("PYTHONPATH");
  const std::string hooks = fmt::format("/{}:", session::kPythonHooksFolder);
  return path != nullptr && (std::string(path) + ":").find(hooks) != std::string::npos &&
         !is_set("Py_IgnoreEnvironmentFlag") && !is_set("Py_NoSiteFlag");
}

}  // namespace

void watch_interpreter() {
  const auto get_version = find_symbol<const char*()>("Py_GetVersion");
  if (get_version == nullptr) return;
  if (!has_hooks()) {
    add_caveat(
        "a Python ran without margay's hooks, so the tensors in a framework's pool were not told apart. Leave "
        "out -E, -I and -S, and add to PYTHONPATH rather than replace it");
  }
  const std::string_view version = get_version();
  const auto* const layout =
      std::ranges::find_if(kLayouts, [&](const Layout& each) { return version.starts_with(each.release); });
  if (layout == std::end(kLayouts) || version.find("free-threading") != std::string_view::npos) {
    add_caveat(
        fmt::format("margay cannot read the frames of Python {}, so reports lack their lines. Use CPython 3.10 "
                    "to 3.14, with its global lock",
                    version.substr(0, version.find(' '))));
    return;
  }
  hostcode::add_frame_provider(*new Interpreter(*layout));  // never destroyed: the program may call CUDA after main
}

}  // namespace margay::python
