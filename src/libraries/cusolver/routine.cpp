#include "libraries/cusolver/routine.h"

#include <fmt/core.h>

#include "device/capture.h"

namespace margay::libraries::cusolver {

Routine::Routine(const void* handle, Type type, int* info, Size batches)
    : job(device::lookup<Handle>(handle)->stream),
      stream_(device::lookup<Handle>(handle)->stream),
      type_(type),
      info_(info),
      batches_(batches) {
  require(batches >= 0, "batchSize is negative");
}

void Routine::check(bool condition, int position, const char* reason_if_not, Code status) {
  if (condition) return;
  if (info_ != nullptr) {
    Job report(stream_);
    const Operand info = report.writes("info", Type::kInt32, info_, vector_of({}));
    report.submit(0, [=](const Operands& at) { *at.as<int>(info) = -position; });
  }
  fail(status, reason_if_not);
}

void Routine::check_size(Dimension size, int position) {
  if (size.value < 0) check(false, position, fmt::format("{} = {} is negative", size.name, size.value).c_str());
}

void Routine::check_leading(Dimension leading, Dimension rows, int position, Code status) {
  if (leading.value >= std::max<Size>(rows.value, 1)) return;
  const std::string reason =
      fmt::format("{} = {} is less than {} = {}, or than 1", leading.name, leading.value, rows.name, rows.value);
  check(false, position, reason.c_str(), status);
}

char Routine::triangle(int uplo, int position) {
  check(uplo == 0 || uplo == 1, position, "uplo names neither triangle");
  return uplo == 0 ? 'L' : 'U';
}

char Routine::vectors(int jobz, int position) {
  check(jobz == 0 || jobz == 1, position, "jobz is not a cusolverEigMode_t");
  return jobz == 0 ? 'N' : 'V';
}

Layout Routine::layout(const Matrix& matrix, Dimension rows, Dimension columns) const {
  const Layout one = matrix_of(rows, columns, matrix.leading);
  return batches_ == 1 ? one : one.strided({"batchSize", batches_}, {nullptr, matrix.leading.value * columns.value});
}

Operand Routine::reads(const Matrix& matrix, Dimension rows, Dimension columns) {
  return job.reads(matrix.name, type_, matrix.pointer, layout(matrix, rows, columns));
}

Operand Routine::writes(const Matrix& matrix, Dimension rows, Dimension columns) {
  return job.writes(matrix.name, type_, matrix.pointer, layout(matrix, rows, columns));
}

Operand Routine::updates(const Matrix& matrix, Dimension rows, Dimension columns) {
  return job.updates(matrix.name, type_, matrix.pointer, layout(matrix, rows, columns));
}

Operand Routine::writes_values(const char* name, void* pointer, Dimension count) {
  const Layout one = vector_of(count);
  return job.writes(name, real_of(type_), pointer, batches_ == 1 ? one : one.strided({"batchSize", batches_}, count));
}

void Routine::workspace(void* pointer) {
  job.workspace("the workspace", pointer,
                {"lwork times the size of an element", kWorkspaceElements * Size(size_of(type_))});
}

void Routine::make_host_wait(Code status) {
  try {
    device::forbid_if_capturing(*device::stream_of(stream_));
  } catch (const device::CallFailure& failed) {
    fail(status, failed.call.failure.reason, failed.call.failure.remedy);
  }
  job.make_host_wait();
}

void Routine::submit(double flops, Body body) {
  const Dimension count = {batches_ == 1 ? nullptr : "batchSize", batches_};
  const Operand info = info_ != nullptr ? job.writes("info", Type::kInt32, info_, vector_of(count)) : Operand();
  flops *= static_cast<double>(batches_) * (is_complex(type_) ? 4 : 1);
  job.submit(flops, type_, [info, batches = batches_, body = std::move(body)](const Operands& at) {
    for (Size batch = 0; batch < batches; ++batch) {
      const int result = body(at, batch);
      if (info) at.as<int>(info)[batch] = result;
    }
  });
}

Type common_type(std::initializer_list<Type> types) {
  const Type type = *types.begin();
  const bool precise = is_known(type) && (real_of(type) == Type::kFloat || real_of(type) == Type::kDouble);
  require(precise && std::ranges::count(types, type) == std::ssize(types),
          "the matrices and computeType are not all of one type, in single or double precision");
  return type;
}

Type common_type(std::initializer_list<Type> types, Type real) {
  require(real == real_of(common_type(types)), "the values are not real numbers of the matrix's precision");
  return *types.begin();
}

}  // namespace margay::libraries::cusolver
