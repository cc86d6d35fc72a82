// Receives the program's NVTX ranges during `margay profile`. NVTX itself loads this library, which the variable
// NVTX_INJECTION64_PATH names, through the injection interface that its headers publish.
#include <pthread.h>

#include <bit>
#include <chrono>

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "profile/records.h"
#include "session/member.h"

namespace margay::attach {
namespace {

// nvtxEventAttributes_t
struct Attributes {
  enum MessageType : std::int32_t { kAscii = 1, kWide = 2, kRegistered = 3 };
  std::uint64_t unused[4];
  MessageType message_type;
  const void* message;
};

// NvtxExportTableCallbacks
struct Callbacks {
  std::size_t size;
  int (*module_table)(int module, void**** slots, unsigned* last);
};

struct Range {
  std::string name;
  std::uint64_t from_ns;
};

// Ranges may end in the program's destructors, so this is never destroyed.
struct State {
  Mutex mutex;
  std::set<std::string> strings MARGAY_GUARDED_BY(mutex);  // a registered string's handle, and a domain's, is its text
  std::map<std::uint64_t, Range> started MARGAY_GUARDED_BY(mutex);
  std::uint64_t last_id MARGAY_GUARDED_BY(mutex) = 0;
  std::map<std::pair<pthread_t, const void*>, std::vector<Range>> stacks
      MARGAY_GUARDED_BY(mutex);  // by thread and domain
};

State& state() {
  static State& instance = *new State;
  return instance;
}

std::uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

// As UTF-8.
std::string text_of(const wchar_t* text) {
  constexpr unsigned char kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  std::string bytes;
  for (; text != nullptr && *text != 0; ++text) {
    const auto code = std::bit_cast<std::uint32_t>(*text);
    const unsigned more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
    bytes += static_cast<char>(kLeads[more] | (code >> (6 * more)));
    for (unsigned left = more; left-- > 0;) bytes += static_cast<char>(0x80 | ((code >> (6 * left)) & 0x3f));
  }
  return bytes;
}

std::string text_of(const Attributes* attributes) {
  const auto type = attributes != nullptr ? attributes->message_type : Attributes::MessageType{};
  if (type == Attributes::kWide) return text_of(static_cast<const wchar_t*>(attributes->message));
  return type == Attributes::kAscii || type == Attributes::kRegistered
             ? text_of(static_cast<const char*>(attributes->message))
             : "";
}

void record(const Range& range) {
  session::record(profile::kSection, {{"range", range.name}, {"from_ns", range.from_ns}, {"to_ns", now_ns()}});
}

template <typename Message>
const char* intern(const Message* text) {
  const Lock lock(state().mutex);
  return state().strings.insert(text_of(text)).first->c_str();
}

template <typename Message>
std::uint64_t start(const void* /*domain*/, const Message* message) {
  const Lock lock(state().mutex);
  state().started[++state().last_id] = {text_of(message), now_ns()};
  return state().last_id;
}

void end(const void* /*domain*/, std::uint64_t id) {
  const Lock lock(state().mutex);
  if (const auto range = state().started.extract(id)) record(range.mapped());
}

// Push and pop return the range's level, counted from 0.
template <typename Message>
int push(const void* domain, const Message* message) {
  const Lock lock(state().mutex);
  std::vector<Range>& stack = state().stacks[{pthread_self(), domain}];
  stack.push_back({text_of(message), now_ns()});
  return static_cast<int>(stack.size()) - 1;
}

int pop(const void* domain) {
  const Lock lock(state().mutex);
  std::vector<Range>& stack = state().stacks[{pthread_self(), domain}];
  if (stack.empty()) return -1;
  record(stack.back());
  stack.pop_back();
  return static_cast<int>(stack.size());
}

template <auto Function, typename... Arguments>
auto in_default_domain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

template <typename Message>
const char* register_string(const void* /*domain*/, const Message* text) {
  return intern(text);
}

struct Handler {
  unsigned id;
  void* function;

  template <typename Function>
  Handler(unsigned number, Function* handler) : id(number), function(reinterpret_cast<void*>(handler)) {}
};

void install(const Callbacks& callbacks, int module, std::initializer_list<Handler> handlers) {
  void*** slots = nullptr;
  unsigned last = 0;
  if (callbacks.module_table(module, &slots, &last) == 0) return;
  for (const Handler& handler : handlers) {
    if (handler.id <= last && slots[handler.id] != nullptr) *slots[handler.id] = handler.function;
  }
}

// The numbers are those of NvtxCallbackIdCore and NvtxCallbackIdCore2.
void install_all(const Callbacks& callbacks) {
  constexpr int kCore = 1;
  constexpr int kCore2 = 5;
  install(callbacks, kCore,
          {{4, &in_default_domain<start<Attributes>, const Attributes*>},
           {5, &in_default_domain<start<char>, const char*>},
           {6, &in_default_domain<start<wchar_t>, const wchar_t*>},
           {7, &in_default_domain<end, std::uint64_t>},
           {8, &in_default_domain<push<Attributes>, const Attributes*>},
           {9, &in_default_domain<push<char>, const char*>},
           {10, &in_default_domain<push<wchar_t>, const wchar_t*>},
           {11, &in_default_domain<pop>}});
  install(callbacks, kCore2,
          {{2, &start<Attributes>},
           {3, &end},
           {4, &push<Attributes>},
           {5, &pop},
           {10, &register_string<char>},
           {11, &register_string<wchar_t>},
           {12, &intern<char>},
           {13, &intern<wchar_t>}});
}

}  // namespace
}  // namespace margay::attach

// Every library with its own copy of NVTX calls this once. Returning 0 leaves NVTX switched off.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*export_table)(std::uint32_t id)) {
  constexpr std::uint32_t kCallbacksTable = 1;
  const auto* callbacks = static_cast<const margay::attach::Callbacks*>(export_table(kCallbacksTable));
  if (callbacks == nullptr) return 0;
  try {
    static std::once_flag joined;
    std::call_once(joined, margay::session::join);
  } catch (const margay::Error&) {
    return 0;  // the process says why at its first CUDA call
  }
  margay::attach::install_all(*callbacks);
  return 1;
}
