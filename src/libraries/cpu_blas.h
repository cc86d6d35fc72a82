// Margay's private BLAS and LAPACK: OpenBLAS and LAPACKE, linked into a file of their own that is loaded at first use.
//
// That file is opened locally and binds to itself, so it never meets a BLAS that the program or NumPy has. OpenBLAS
// starts its threads when it is loaded, and not before.
#pragma once

#include <string_view>
#include <type_traits>

#include "libraries/types.h"

namespace margay::libraries::cpu {

// Any function of CBLAS, LAPACKE or their Fortran interfaces, by its exported name.
void* find(std::string_view name);

// `cpu::function<decltype(LAPACKE_dgetrf)>("LAPACKE_dgetrf")(...)`
template <class Function>
Function* function(std::string_view name) {
  return reinterpret_cast<Function*>(find(name));
}

// PREFIX + s, d, c or z + SUFFIX
void* find(std::string_view prefix, Type type, std::string_view suffix);

// Refuses a size that the library's 32-bit integers cannot hold.
int narrow(Size size);

// Integers become the library's, and other arguments pass as they are.
template <class T>
auto argument(T value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>) {
    return narrow(static_cast<Size>(value));
  } else {
    return value;
  }
}

// Fortran takes everything by reference.
template <class T>
const void* reference(const T& value) {
  if constexpr (std::is_pointer_v<T>) {
    return value;
  } else {
    return &value;
  }
}

// A Fortran routine for a type that is known only at run time: `call(type, "gemv", 'N', m, n, alpha, a, lda, ...)`.
// Letters and integers are given by value, and scalars of the routine's type by pointer.
template <class Result = void, class... Arguments>
Result call_by_address(void* routine, Arguments... arguments) {
  // The lengths of strings follow the arguments. No routine has more than four, and each is one letter.
  constexpr std::size_t kOne = 1;
  using Routine = Result(decltype(reference(arguments))..., std::size_t, std::size_t, std::size_t, std::size_t);
  return reinterpret_cast<Routine*>(routine)(reference(argument(arguments))..., kOne, kOne, kOne, kOne);
}
void* find_fortran(Type type, std::string_view routine);
template <class Result = void, class... Arguments>
Result call(Type type, std::string_view routine, Arguments... arguments) {
  return call_by_address<Result>(find_fortran(type, routine), arguments...);
}

// The same through LAPACKE, in column-major order, which finds its own workspace: `lapacke(type, "getrf", m, n, ...)`.
// Returns LAPACK's `info`. A floating-point argument must have the routine's precision.
template <class... Arguments>
int lapacke(Type type, std::string_view routine, Arguments... arguments) {
  constexpr int kColumnMajor = 102;
  using Routine = int(int, decltype(argument(arguments))...);
  return reinterpret_cast<Routine*>(find("LAPACKE_", type, routine))(kColumnMajor, argument(arguments)...);
}

}  // namespace margay::libraries::cpu
