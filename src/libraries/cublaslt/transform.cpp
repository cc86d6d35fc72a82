// cublasLtMatrixTransform: C = alpha op(A) + beta op(B), between orders and types.
#include "libraries/cublaslt/problem.h"

namespace margay::libraries::cublaslt {
namespace {

struct Term {
  Operand factor;
  Operand matrix;
  Op op = Op::kNone;
  MatrixLayout layout;
};

void transform(void* handle, const TransformDescription* description, const void* alpha, const void* a,
               const MatrixLayout* a_layout, const void* beta, const void* b, const MatrixLayout* b_layout, void* c,
               const MatrixLayout* c_layout, void* stream) {
  check_handle(handle);
  const TransformDescription op = need(description);
  const MatrixLayout result = need(c_layout);
  cublas::check_option({0, "POINTER_MODE", op.pointer_mode}, 2);
  Job job(stream);
  job.allow_trial_run();
  std::vector<Term> terms;
  const auto add_term = [&](const char* factor_name, const void* factor, const char* name, const void* matrix,
                            const MatrixLayout* layout, Op trans) {
    if (layout == nullptr) return;
    cublas::check_option({0, "the transposition", trans}, 3);
    const bool plain = trans == Op::kNone;
    require((plain ? layout->rows : layout->columns) == result.rows &&
                (plain ? layout->columns : layout->rows) == result.columns && layout->batches == result.batches,
            "op(A) and op(B) must have the shape of C");
    if (is_integer(layout->type) && !is_integer(result.type))
      fail(Code::kNotSupported, "integers cannot become floats");
    terms.push_back({job.scalar(factor_name, op.scale_type, factor, static_cast<PointerMode>(op.pointer_mode)),
                     job.reads(name, layout->type, matrix, stored_layout(*layout)), trans, *layout});
    job.unread_if_zero(terms.back().matrix, terms.back().factor);
  };
  add_term("alpha", alpha, "A", a, a_layout, op.transa);
  add_term("beta", beta, "B", b, b_layout, op.transb);
  const Operand out = job.writes("C", result.type, c, stored_layout(result));
  const Size count = result.rows * result.columns;
  if (count == 0) return;
  job.submit(3.0 * count * result.batches, op.scale_type, [=](const Operands& at) {
    const Type type = cublas::blas_type(result.type);
    for (Size batch = 0; batch < result.batches; ++batch) {
      const cublas::Temporary sum(type, result.rows, result.columns);
      for (const Term& term : terms) {
        if (at[term.matrix] == nullptr) continue;
        const cublas::Temporary added = cublas::transformed(at.value(term.factor), term.op,
                                                            read_matrix(type, term.layout, at.at(term.matrix, batch)));
        cpu::call(type, "axpy", count, cublas::Scalar(type, 1).data(), added.data, 1, sum.data, 1);
      }
      write_matrix(result, at.at(out, batch), sum);
    }
  });
}

}  // namespace

void list_transform(Table& table) {
  table.add<transform, "cublasLtMatrixTransform">();
}

}  // namespace margay::libraries::cublaslt
