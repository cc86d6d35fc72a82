// Givens rotations, plain and modified.
#include <algorithm>
#include <array>

#include "libraries/cublas/arithmetic.h"

namespace margay::libraries::cublas {
namespace {

// Applies a rotation to two vectors of one type: `apply(operands, x, y)`.
void rotate(Routine& routine, Size n, void* x, Type type, Size incx, void* y, Size incy,
            std::function<void(const Operands&, const Converted&, const Converted&)> apply) {
  const Operand first = routine.updates("x", type, x, x_layout(n, incx));
  const Operand second = routine.updates("y", type, y, y_layout(n, incy));
  routine.submit(flops(type, 3.0 * n), blas_type(type), [=, apply = std::move(apply)](const Operands& at) {
    const Converted a(blas_type(type), vector_at(type, at[first], n, incx));
    const Converted b(blas_type(type), vector_at(type, at[second], n, incy));
    apply(at, a, b);
    a.write_back();
    b.write_back();
  });
}

void rot_ex(void* handle, Size n, void* x, Type type, Size incx, void* y, Type y_type, Size incy, const void* c,
            const void* s, Type cs_type, Type execution) {
  Routine routine(handle);
  check_vector_types(type, [&] {
    return y_type == type && execution == blas_type(type) && (cs_type == type || cs_type == real_of(type));
  });
  if (n <= 0) return;
  const Operand cosine = routine.scalar("c", real_of(cs_type), c);
  const Operand sine = routine.scalar("s", cs_type, s);
  rotate(routine, n, x, type, incx, y, incy, [=](const Operands& at, const Converted& a, const Converted& b) {
    cpu::call(execution, "rot", n, a.data, a.increment(incx), b.data, b.increment(incy),
              Scalar(real_of(execution), at.value(cosine)).data(), Scalar(execution, at.value(sine)).data());
  });
}
template <bool RealSine>
void rot(Type type, void* handle, Size n, void* x, Size incx, void* y, Size incy, const void* c, const void* s) {
  rot_ex(handle, n, x, type, incx, y, type, incy, c, s, RealSine ? real_of(type) : type, type);
}

constexpr Size kRotationParameters = 5;

void rotm_ex(void* handle, Size n, void* x, Type type, Size incx, void* y, Type y_type, Size incy, const void* param,
             Type param_type, Type execution) {
  Routine routine(handle);
  check_vector_types(
      type, [&] { return !is_complex(type) && y_type == type && param_type == type && execution == blas_type(type); });
  if (n <= 0) return;
  const Operand rotation = routine.scalar("param", type, param, kRotationParameters);
  rotate(routine, n, x, type, incx, y, incy, [=](const Operands& at, const Converted& a, const Converted& b) {
    const Converted wide(execution, vector_at(type, at[rotation], kRotationParameters, 1));
    cpu::call(execution, "rotm", n, a.data, a.increment(incx), b.data, b.increment(incy), wide.data);
  });
}
void rotm(Type type, void* handle, Size n, void* x, Size incx, void* y, Size incy, const void* param) {
  rotm_ex(handle, n, x, type, incx, y, type, incy, param, type, type);
}

struct RotationScalar {
  const char* name;
  Type type;
  void* pointer;
  Size count = 1;
};

// Calls "rotg" or "rotmg", whose first `inputs` scalars are read. On the host that needs neither stream nor device.
void make_rotation(Routine& routine, Type type, const char* function, std::size_t inputs,
                   const std::vector<RotationScalar>& scalars) {
  const auto compute = [=](const std::vector<void*>& pointers) {
    std::vector<Converted> wide;
    std::array<void*, 5> data = {};
    for (std::size_t i = 0; i < scalars.size(); ++i) {
      wide.emplace_back(blas_type(scalars[i].type), vector_at(scalars[i].type, pointers[i], scalars[i].count, 1));
      data[i] = wide.back().data;
    }
    cpu::call(blas_type(type), function, data[0], data[1], data[2], data[3], data[4]);
    for (const Converted& each : wide) each.write_back();
  };
  std::vector<void*> pointers;
  std::vector<Operand> operands;
  for (const RotationScalar& each : scalars) {
    const Layout layout = vector_of({nullptr, each.count});
    pointers.push_back(each.pointer);
    if (routine.pointer_mode() == PointerMode::kHost) {
      routine.scalar(each.name, each.type, each.pointer, each.count);  // which checks the pointer
    } else if (operands.size() < inputs) {
      operands.push_back(routine.updates(each.name, each.type, each.pointer, layout));
    } else {
      operands.push_back(routine.writes(each.name, each.type, each.pointer, layout));
    }
  }
  if (operands.empty()) {
    compute(pointers);
    return;
  }
  routine.submit(0, [=](const Operands& at) {
    std::vector<void*> found(operands.size());
    std::ranges::transform(operands, found.begin(), [&](Operand operand) { return at[operand]; });
    compute(found);
  });
}

void rotg(Type type, void* handle, void* a, void* b, void* c, void* s) {
  Routine routine(handle);
  make_rotation(routine, type, "rotg", 2, {{"a", type, a}, {"b", type, b}, {"c", real_of(type), c}, {"s", type, s}});
}
void rotg_ex(void* handle, void* a, void* b, Type type, void* c, void* s, Type cs_type, Type execution) {
  check_vector_types(type, [&] { return !is_complex(type) && cs_type == type && execution == blas_type(type); });
  rotg(type, handle, a, b, c, s);
}

void rotmg(Type type, void* handle, void* d1, void* d2, void* x1, void* y1, void* param) {
  Routine routine(handle);
  make_rotation(routine, type, "rotmg", 4,
                {{"d1", type, d1},
                 {"d2", type, d2},
                 {"x1", type, x1},
                 {"y1", type, y1},
                 {"param", type, param, kRotationParameters}});
}
void rotmg_ex(void* handle, void* d1, Type type, void* d2, Type d2_type, void* x1, Type x1_type, void* y1, Type y1_type,
              void* param, Type param_type, Type execution) {
  check_vector_types(type, [&] {
    return !is_complex(type) && d2_type == type && x1_type == type && y1_type == type && param_type == type &&
           execution == blas_type(type);
  });
  rotmg(type, handle, d1, d2, x1, y1, param);
}

}  // namespace

void list_rotations(Table& table) {
  table.add_sized<rot<false>, "cublas?rot_v2", "SDCZ">();
  table.add_sized<rot<true>, "cublas?srot_v2", "C">();
  table.add_sized<rot<true>, "cublas?drot_v2", "Z">();
  table.add_sized<rot_ex, "cublasRotEx">();
  table.add_sized<rotm, "cublas?rotm_v2", "SD">();
  table.add_sized<rotm_ex, "cublasRotmEx">();
  table.add_typed<rotg, "cublas?rotg_v2", "SDCZ">();
  table.add<rotg_ex, "cublasRotgEx">();
  table.add_typed<rotmg, "cublas?rotmg_v2", "SD">();
  table.add<rotmg_ex, "cublasRotmgEx">();
}

}  // namespace margay::libraries::cublas
