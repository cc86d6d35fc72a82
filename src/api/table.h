// How a function becomes an API call: `table.add<stream_query, "cudaStreamQuery", "cuStreamQuery">()`.
//
// The function takes the call's own parameters. It returns nothing when it succeeds and calls device::fail when it
// does not; it may also return a Status that is no failure, or the value of a call that returns no error code.
// runtime/ and driver/ hold what is each API's own, and common/ the calls that differ only in name.
#pragma once

#include <algorithm>
#include <map>
#include <string_view>
#include <type_traits>

#include "api/restrictions.h"
#include "base/diagnostics.h"
#include "device/call.h"
#include "device/object.h"

namespace margay::api {

using device::fail;
using device::require;

// Some runtime calls changed their parameters between versions, and kept their names.
enum class Cudart : int { kAny = 0, k12 = 12, k13 = 13 };

template <std::size_t Size>
struct Name {
  constexpr Name(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  constexpr std::string_view view() const { return {text, Size - 1}; }

  char text[Size] = {};
};

constexpr device::Api api_of(std::string_view name) {
  return name.starts_with("cuda") || name.starts_with("__cuda") ? device::Api::kRuntime : device::Api::kDriver;
}

[[noreturn]] void refuse_after_failure(std::string_view name, Status status);

template <auto Function, Name Called>
struct EntryPoint;

template <class Result, class... Parameters, Result (*Function)(Parameters...), Name Called>
struct EntryPoint<Function, Called> {
  using Returned = std::conditional_t<std::is_void_v<Result>, Status, Result>;

  static Returned ordinary(Parameters... arguments) noexcept {
    device::Call call(Called.view(), api_of(Called.view()));
    try {
      static const Restrictions kRestrictions(Called.view());
      kRestrictions.admit();
      if constexpr (std::is_void_v<Result>) {
        Function(arguments...);
        kRestrictions.conclude();
        return Status::kSuccess;
      } else {
        return Function(arguments...);
      }
    } catch (...) {
      if constexpr (std::is_same_v<Returned, Status>) {
        return call.handle_exception();
      } else {
        refuse_after_failure(Called.view(), call.handle_exception());
      }
    }
  }

  static Returned per_thread(Parameters... arguments) noexcept {
    device::this_thread().per_thread_default = true;
    const Returned result = ordinary(arguments...);
    device::this_thread().per_thread_default = false;
    return result;
  }
};

class Table {
 public:
  struct Entry {
    void* ordinary;
    void* per_thread;
    Cudart version;
  };

  template <auto Function, Name... Names>
  void add(Cudart version = Cudart::kAny) {
    (insert(Names.view(), {reinterpret_cast<void*>(&EntryPoint<Function, Names>::ordinary),
                           reinterpret_cast<void*>(&EntryPoint<Function, Names>::per_thread), version}),
     ...);
  }

  const std::multimap<std::string_view, Entry>& entries() const { return entries_; }

 private:
  void insert(std::string_view name, Entry entry);

  std::multimap<std::string_view, Entry> entries_;
};

// What a pointer parameter points to, which must exist.
template <class T>
T& need(T* pointer) {
  require(pointer != nullptr, "a pointer that the call needs is null");
  return *pointer;
}

// For a result that the program need not ask for.
template <class T, class Value>
void give(T* pointer, const Value& value) {
  if (pointer != nullptr) *pointer = value;
}

}  // namespace margay::api
