// Stand-ins for NVIDIA's closed libraries, written from their public manuals.
//
// A stand-in is a thin skin. It checks its arguments as the manual says, declares the memory that they name (job.h),
// and hands the arithmetic to a CPU library (cpu_blas.h). Each has a folder, which is all that it needs:
//
//   NAME/names.txt   "file SONAME [VERSION-NODE]" for each of its files, oldest first; then each name that they export
//   NAME/*.cpp       `const Library& margay::libraries::NAME::library()`, and the calls
//
// A call is a function with the call's own parameters, as in api/table.h. It returns nothing when it succeeds, and
// calls `fail` when it does not; it may also return the value of a call that returns no status. It runs under the API's
// lock, as a call of the runtime does, so it may use src/device, whose failures `Library::status_for` translates.
// A name that is exported but not in the table is refused when it is called.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "device/call.h"
#include "device/object.h"
#include "libraries/types.h"

namespace margay::libraries {

class Table;

struct Library {
  std::string_view name;  // "cuBLAS"
  // Its status for a failure in CUDA's terms: kInvalidValue, kInvalidResourceHandle, kMemoryAllocation, a fault...
  int (*status_for)(Status status);
  // "CUBLAS_STATUS_INVALID_VALUE"; static text.
  const char* (*status_name)(int status);
  void (*list)(Table& table);
};

// Turns the call at hand down with one of its library's own statuses. `check` notes the reason.
[[noreturn]] void fail_with(int status, std::string reason, std::string remedy = {});

template <class Code>
[[noreturn]] void fail(Code status, std::string reason, std::string remedy = {})
  requires std::is_enum_v<Code> && (!std::is_same_v<Code, Status>)
{
  fail_with(static_cast<int>(status), std::move(reason), std::move(remedy));
}

using device::require;
using device::unsupported;

// What a pointer parameter points to, which must exist.
template <class T>
T& need(T* pointer) {
  require(pointer != nullptr, "a pointer that the call needs is null");
  return *pointer;
}

// The number that ends the name of the file through which the call at hand came: 12 for libcublas.so.12.
int file_version();

template <std::size_t Length>
struct Name {
  constexpr Name(const char (&literal)[Length]) { std::copy_n(literal, Length, text); }

  char text[Length] = {};
};

// One exported function.
struct Entry {
  std::string_view name;
  const Library* library = nullptr;
  void* address = nullptr;
  Type type = Type::kFloat;
  std::atomic<int> file_version = 0;
};

// Takes the API's lock, runs `body(context)`, and returns the status for the program.
int perform(const Entry& entry, void (*body)(void*), void* context) noexcept;

class Table {
 public:
  // `table.add<set_stream, "cublasSetStream_v2">()`
  template <auto Function, Name... Names>
  void add() {
    (insert(Point<Function, Names, 0, Size>::entry, Names.text, 0, "", &Point<Function, Names, 0, Size>::plain), ...);
  }

  // One call for each letter, which takes the place of '?'. The function's first parameter is the letter's Type.
  // `table.add_typed<getrf, "cusolverDn?getrf", "SDCZ">()`
  // The function's parameters of type Size are passed as `Int`.
  template <auto Function, Name Pattern, Name Letters, class Int = Size>
  void add_typed() {
    add_each<Function, Pattern, Int>(Letters.text, "", std::make_index_sequence<sizeof Letters.text - 1>());
  }

  // Like add and add_typed, for calls that have two forms: the function's parameters of type Size are ints in the
  // plain one, and are as declared in the one whose name ends in _64.
  template <auto Function, Name Called>
  void add_sized() {
    insert(Point<Function, Called, 0, int>::entry, Called.text, 0, "", &Point<Function, Called, 0, int>::plain);
    insert(Point<Function, Called, 0, Size>::entry, Called.text, 0, "_64", &Point<Function, Called, 0, Size>::plain);
  }
  template <auto Function, Name Pattern, Name Letters>
  void add_sized() {
    add_each<Function, Pattern, int>(Letters.text, "", std::make_index_sequence<sizeof Letters.text - 1>());
    add_each<Function, Pattern, Size>(Letters.text, "_64", std::make_index_sequence<sizeof Letters.text - 1>());
  }

  void add_library(const Library& library);
  const std::map<std::string, Entry*, std::less<>>& entries() const { return entries_; }

 private:
  template <class Parameter, class Int>
  using Passed = std::conditional_t<std::is_same_v<Parameter, Size>, Int, Parameter>;

  // The part that a routine's entry points share, so that each of them is only a jump.
  template <auto Function, class Result, class... Parameters>
  [[gnu::noinline]] static auto invoke(const Entry& entry, Parameters... arguments) noexcept {
    std::conditional_t<std::is_void_v<Result>, int, Result> result{};
    auto body = [&] {
      if constexpr (std::is_void_v<Result>) {
        Function(arguments...);
      } else {
        result = Function(arguments...);
      }
    };
    const int status = perform(entry, [](void* context) { (*static_cast<decltype(body)*>(context))(); }, &body);
    if constexpr (std::is_void_v<Result>) result = status;
    return result;
  }

  template <auto Function, Name Called, std::size_t Index, class Int>
  struct Point;
  template <class Result, class... Parameters, Result (*Function)(Parameters...), Name Called, std::size_t Index,
            class Int>
  struct Point<Function, Called, Index, Int> {
    static inline constinit Entry entry;
    static auto plain(Passed<Parameters, Int>... arguments) noexcept {
      return invoke<Function, Result, Parameters...>(entry, arguments...);
    }
  };

  template <auto Function, Name Pattern, std::size_t Index, class Int>
  struct TypedPoint;
  template <class... Parameters, void (*Function)(Type, Parameters...), Name Pattern, std::size_t Index, class Int>
  struct TypedPoint<Function, Pattern, Index, Int> {
    static inline constinit Entry entry;
    static int typed(Passed<Parameters, Int>... arguments) noexcept {
      return invoke<Function, void, Type, Parameters...>(entry, entry.type, arguments...);
    }
  };

  template <auto Function, Name Pattern, class Int, std::size_t... Index>
  void add_each(const char* letters, const char* suffix, std::index_sequence<Index...> /*each*/) {
    (insert(TypedPoint<Function, Pattern, Index, Int>::entry, Pattern.text, letters[Index], suffix,
            &TypedPoint<Function, Pattern, Index, Int>::typed),
     ...);
  }

  template <class Function>
  void insert(Entry& entry, const char* pattern, char letter, const char* suffix, Function* address) {
    entry.address = reinterpret_cast<void*>(address);
    insert(entry, pattern, letter, suffix);
  }
  void insert(Entry& entry, const char* pattern, char letter, const char* suffix);

  const Library* library_ = nullptr;
  std::map<std::string, Entry*, std::less<>> entries_;
};

}  // namespace margay::libraries
