// Routines of vectors. Each is written as its Ex form, which takes types as arguments.
#include <fmt/core.h>

#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

// A BLAS function that returns a number of `type`'s precision.
template <class... Arguments>
double call_real_function(Type type, void* function, Arguments... arguments) {
  return real_of(type) == Type::kFloat ? cpu::call_by_address<float>(function, arguments...)
                                       : cpu::call_by_address<double>(function, arguments...);
}

// The result for an empty vector, for which the host does not wait.
void give_zero(Routine& routine, Type type, void* result) {
  if (routine.pointer_mode() == PointerMode::kHost && result != nullptr && !is_device_pointer(result)) {
    store(type, result, 0, 0.0);
    return;
  }
  const Operand zero = routine.result("result", type, result);
  routine.submit(0, [=](const Operands& at) { store(type, at[zero], 0, 0.0); });
}

// `function` is "nrm2", "asum", "amax" or "amin".
void reduce(Routine& routine, std::string_view function, Size n, const void* x, Type type, Size incx, void* result,
            Type result_type) {
  if (n <= 0 || incx <= 0) {
    give_zero(routine, result_type, result);
    return;
  }
  const Operand vector = routine.reads("x", type, x, x_layout(n, incx));
  const Operand out = routine.result("result", result_type, result);
  routine.submit(flops(real_of(type), n), blas_type(type), [=](const Operands& at) {
    const Converted wide(blas_type(type), vector_at(type, at[vector], n, incx));
    const std::string suffix = fmt::format("{}_", function);
    if (is_integer(result_type)) {
      store(result_type, at[out], 0,
            cpu::call_by_address<int>(cpu::find("i", wide.type, suffix), n, wide.data, wide.leading));
      return;
    }
    const char* prefix = !is_complex(type) ? "" : type == Type::kComplexFloat ? "s" : "d";
    store(result_type, at[out], 0,
          call_real_function(wide.type, cpu::find(prefix, wide.type, suffix), n, wide.data, wide.leading));
  });
}

void nrm2_ex(void* handle, Size n, const void* x, Type type, Size incx, void* result, Type result_type,
             Type execution) {
  Routine routine(handle);
  reject_fp8({type, result_type, execution});
  check_vector_types(type, [&] { return result_type == real_of(type) && execution == real_of(blas_type(type)); });
  reduce(routine, "nrm2", n, x, type, incx, result, result_type);
}
void nrm2(Type type, void* handle, Size n, const void* x, Size incx, void* result) {
  nrm2_ex(handle, n, x, type, incx, result, real_of(type), real_of(type));
}

void asum_ex(void* handle, Size n, const void* x, Type type, Size incx, void* result, Type result_type,
             Type execution) {
  Routine routine(handle);
  check_vector_types(type, [&] { return execution == blas_type(type) && result_type == real_of(execution); });
  reduce(routine, "asum", n, x, type, incx, result, result_type);
}
void asum(Type type, void* handle, Size n, const void* x, Size incx, void* result) {
  asum_ex(handle, n, x, type, incx, result, real_of(type), type);
}

template <bool Greatest>
void position_ex(void* handle, Size n, const void* x, Type type, Size incx, void* result) {
  Routine routine(handle);
  check_vector_types(type, [] { return true; });
  reduce(routine, Greatest ? "amax" : "amin", n, x, type, incx, result, integer_type());
}
template <bool Greatest>
void position(Type type, void* handle, Size n, const void* x, Size incx, void* result) {
  position_ex<Greatest>(handle, n, x, type, incx, result);
}

template <bool Conjugate>
void dot_ex(void* handle, Size n, const void* x, Type type, Size incx, const void* y, Type y_type, Size incy,
            void* result, Type result_type, Type execution) {
  Routine routine(handle);
  reject_fp8({type, y_type, result_type, execution});
  check_vector_types(type, [&] { return y_type == type && result_type == type && execution == blas_type(type); });
  if (n <= 0) {
    give_zero(routine, type, result);
    return;
  }
  const Operand left = routine.reads("x", type, x, x_layout(n, incx));
  const Operand right = routine.reads("y", type, y, y_layout(n, incy));
  const Operand out = routine.result("result", type, result);
  routine.submit(flops(type, n), execution, [=](const Operands& at) {
    const Converted a(execution, vector_at(type, at[left], n, incx));
    const Converted b(execution, vector_at(type, at[right], n, incy));
    if (is_complex(type)) {
      using Dot = void(int, const void*, int, const void*, int, void*);
      reinterpret_cast<Dot*>(cpu::find("cblas_", type, Conjugate ? "dotc_sub" : "dotu_sub"))(
          cpu::narrow(n), a.data, cpu::narrow(incx), b.data, cpu::narrow(incy), at[out]);
    } else {
      store(type, at[out], 0,
            call_real_function(execution, cpu::find_fortran(execution, "dot"), n, a.data, a.increment(incx), b.data,
                               b.increment(incy)));
    }
  });
}
template <bool Conjugate>
void dot(Type type, void* handle, Size n, const void* x, Size incx, const void* y, Size incy, void* result) {
  dot_ex<Conjugate>(handle, n, x, type, incx, y, type, incy, result, type, type);
}

void scale_vector(Routine& routine, Size n, const void* alpha, Type alpha_type, void* x, Type type, Size incx) {
  if (n <= 0 || incx <= 0) return;
  const Operand factor = routine.scalar("alpha", alpha_type, alpha);
  // Programs clear a new vector so. A NaN that it held stays, but only then does the old value show.
  const Operand vector = routine.updates_scaled(factor, "x", type, x, x_layout(n, incx));
  routine.submit(flops(type, n) / 2, blas_type(type), [=](const Operands& at) {
    const Converted wide(blas_type(type), vector_at(type, at[vector], n, incx));
    if (at.value(factor) == 0.0) {
      for (Size i = 0; i < n; ++i) store(wide.type, wide.at(0, i), 0, load(wide.type, wide.at(0, i)) * 0.0);
    } else {
      cpu::call(wide.type, "scal", n, Scalar(wide.type, at.value(factor)).data(), wide.data, wide.leading);
    }
    wide.write_back();
  });
}
void scal_ex(void* handle, Size n, const void* alpha, Type alpha_type, void* x, Type type, Size incx, Type execution) {
  Routine routine(handle);
  reject_fp8({type, alpha_type, execution});
  check_vector_types(type, [&] { return execution == blas_type(type) && alpha_type == execution; });
  scale_vector(routine, n, alpha, alpha_type, x, type, incx);
}
void scal(Type type, void* handle, Size n, const void* alpha, void* x, Size incx) {
  scal_ex(handle, n, alpha, type, x, type, incx, type);
}
void scal_by_real(Type type, void* handle, Size n, const void* alpha, void* x, Size incx) {
  Routine routine(handle);
  scale_vector(routine, n, alpha, real_of(type), x, type, incx);
}

void axpy_ex(void* handle, Size n, const void* alpha, Type alpha_type, const void* x, Type type, Size incx, void* y,
             Type y_type, Size incy, Type execution) {
  Routine routine(handle);
  reject_fp8({type, y_type, alpha_type, execution});
  check_vector_types(type, [&] { return y_type == type && execution == blas_type(type) && alpha_type == execution; });
  if (n <= 0) return;
  const Operand factor = routine.scalar("alpha", execution, alpha);
  const Operand added = routine.reads_scaled(factor, "x", type, x, x_layout(n, incx));
  const Operand sum = routine.updates("y", type, y, y_layout(n, incy));
  routine.submit(flops(type, n), execution, [=](const Operands& at) {
    if (at[added] == nullptr) return;
    const Converted a(execution, vector_at(type, at[added], n, incx));
    const Converted b(execution, vector_at(type, at[sum], n, incy));
    cpu::call(execution, "axpy", n, at[factor], a.data, a.increment(incx), b.data, b.increment(incy));
    b.write_back();
  });
}
void axpy(Type type, void* handle, Size n, const void* alpha, const void* x, Size incx, void* y, Size incy) {
  axpy_ex(handle, n, alpha, type, x, type, incx, y, type, incy, type);
}

template <bool Swap>
void move_ex(void* handle, Size n, void* x, Type type, Size incx, void* y, Type y_type, Size incy) {
  Routine routine(handle);
  check_vector_types(type, [&] { return y_type == type; });
  if (n <= 0) return;
  const Operand from =
      Swap ? routine.updates("x", type, x, x_layout(n, incx)) : routine.reads("x", type, x, x_layout(n, incx));
  const Operand to =
      Swap ? routine.updates("y", type, y, y_layout(n, incy)) : routine.writes("y", type, y, y_layout(n, incy));
  routine.submit(0, [=](const Operands& at) {
    const Converted a(blas_type(type), vector_at(type, at[from], n, incx));
    const Converted b(blas_type(type), vector_at(type, at[to], n, incy));
    cpu::call(a.type, Swap ? "swap" : "copy", n, a.data, a.increment(incx), b.data, b.increment(incy));
    if (Swap) a.write_back();
    b.write_back();
  });
}
template <bool Swap>
void move(Type type, void* handle, Size n, void* x, Size incx, void* y, Size incy) {
  move_ex<Swap>(handle, n, x, type, incx, y, type, incy);
}

}  // namespace

void list_level1(Table& table) {
  table.add_sized<nrm2, "cublas?nrm2_v2", "SD">();
  table.add_sized<nrm2, "cublasS?nrm2_v2", "c">();
  table.add_sized<nrm2, "cublasD?nrm2_v2", "z">();
  table.add_sized<nrm2_ex, "cublasNrm2Ex">();
  table.add_sized<asum, "cublas?asum_v2", "SD">();
  table.add_sized<asum, "cublasS?asum_v2", "c">();
  table.add_sized<asum, "cublasD?asum_v2", "z">();
  table.add_sized<asum_ex, "cublasAsumEx">();
  table.add_sized<position<true>, "cublasI?amax_v2", "sdcz">();
  table.add_sized<position<false>, "cublasI?amin_v2", "sdcz">();
  table.add_sized<position_ex<true>, "cublasIamaxEx">();
  table.add_sized<position_ex<false>, "cublasIaminEx">();
  table.add_sized<dot<false>, "cublas?dot_v2", "SD">();
  table.add_sized<dot<false>, "cublas?dotu_v2", "CZ">();
  table.add_sized<dot<true>, "cublas?dotc_v2", "CZ">();
  table.add_sized<dot_ex<false>, "cublasDotEx">();
  table.add_sized<dot_ex<true>, "cublasDotcEx">();
  table.add_sized<scal, "cublas?scal_v2", "SDCZ">();
  table.add_sized<scal_by_real, "cublas?sscal_v2", "C">();
  table.add_sized<scal_by_real, "cublas?dscal_v2", "Z">();
  table.add_sized<scal_ex, "cublasScalEx">();
  table.add_sized<axpy, "cublas?axpy_v2", "SDCZ">();
  table.add_sized<axpy_ex, "cublasAxpyEx">();
  table.add_sized<move<false>, "cublas?copy_v2", "SDCZ">();
  table.add_sized<move<true>, "cublas?swap_v2", "SDCZ">();
  table.add_sized<move_ex<false>, "cublasCopyEx">();
  table.add_sized<move_ex<true>, "cublasSwapEx">();
}

}  // namespace margay::libraries::cublas
