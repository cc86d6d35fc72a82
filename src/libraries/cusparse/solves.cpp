// Triangular solves, and the incomplete LU factorisation that makes their matrices.
//
// As in the real library, a solve uses the values that its matrix had when it was analysed. That library keeps them in
// the analysis's buffer, so this is declared as written by the analysis and read by each solve.
#include <fmt/core.h>

#include <atomic>

#include "libraries/cusparse/operands.h"

namespace margay::libraries::cusparse {
namespace {

struct Triangle {
  // Whatever lies in the other triangle is left out.
  Triangle(Elements all, Size size, bool is_upper, bool unit) : upper(is_upper), diagonal(size, unit ? 1 : 0) {
    for (const Element& element : all) {
      if (!unit && element.row == element.column) diagonal[element.row] += element.value;
    }
    std::erase_if(all, [&](const Element& each) { return upper ? each.column <= each.row : each.column >= each.row; });
    sort_by_row(all);
    starts = row_starts(all, size);
    elements = std::move(all);
  }

  void solve(std::vector<Number>& vector) const {
    for (Size step = 0; step < std::ssize(vector); ++step) {
      const Size row = upper ? std::ssize(vector) - 1 - step : step;
      for (Size i = starts[row]; i < starts[row + 1]; ++i)
        vector[row] -= times(elements[i].value, vector[elements[i].column]);
      vector[row] = over(vector[row], diagonal[row]);
    }
  }

  bool upper;
  std::vector<Number> diagonal;
  Elements elements;
  std::vector<Size> starts;
};

struct Analysis : device::Object {
  static constexpr std::string_view kNoun = "SpSV or SpSM descriptor";

  // Atomic, since a program may fail to order an analysis and a solve.
  using Result = std::atomic<std::shared_ptr<const Triangle>>;
  std::shared_ptr<Result> result;  // null until it is analysed
  Sparse matrix;
  Op op = Op::kNone;
  void* buffer = nullptr;
};

void check_system(Op op_a, Op op_b, const Sparse& a, const Dense& b, const Dense& c, Type compute) {
  const Extent size = extent_of(op_a, a);
  if (a.format == Format::kCsc) fail(Code::kNotSupported, "matA is in neither the CSR nor the COO format");
  require(a.rows == a.columns, "matA is not square");
  check_product(size, {c.rows, c.columns}, extent_of(op_b, b));
  check_uniform({a.type, b.type, c.type, compute});
}

void submit_analysis(const Handle& handle, const Analysis& analysis, bool waits) {
  Job job(handle.stream);
  const Sparse& a = analysis.matrix;
  const SparseOperand matrix(job, names_of('A', a.format), a);
  declare_buffer(job, "externalBuffer", analysis.buffer);
  if (waits) job.make_host_wait_unless_capturing();
  job.submit(0, [=, op = analysis.op, result = analysis.result](const Operands& at) {
    *result =
        std::make_shared<const Triangle>(matrix.read(at, op), a.rows, (a.upper != 0) != (op != Op::kNone), a.unit != 0);
  });
}

Analysis& analysed(const void* descriptor) {
  auto& analysis = get<Analysis>(descriptor);
  if (!analysis.result) fail(Code::kNotInitialized, "the matrix has not been analysed with this descriptor");
  return analysis;
}

template <class Right>
void solve_size(const void* handle, Op op_a, Op op_b, const void* /*alpha*/, const void* a, const void* b,
                const void* c, Type compute, int /*algorithm*/, const void* /*descriptor*/, std::size_t* size) {
  get<Handle>(handle);
  // A program may ask before it has made its vectors.
  if (b != nullptr && c != nullptr)
    check_system(op_a, op_b, get<SparseMatrix>(a), get<Right>(b), get<Right>(c), compute);
  need(size) = kBufferBytes;
}

template <class Right>
void analyse(const void* handle, Op op_a, Op op_b, const void* /*alpha*/, const void* a, const void* b, const void* c,
             Type compute, int /*algorithm*/, const void* descriptor, void* buffer) {
  if (b != nullptr && c != nullptr)
    check_system(op_a, op_b, get<SparseMatrix>(a), get<Right>(b), get<Right>(c), compute);
  require(get<SparseMatrix>(a).rows == get<SparseMatrix>(a).columns, "matA is not square");
  auto& analysis = get<Analysis>(descriptor);
  analysis.result = std::make_shared<Analysis::Result>();
  analysis.matrix = static_cast<const Sparse&>(get<SparseMatrix>(a));
  analysis.op = op_a;
  analysis.buffer = buffer;
  submit_analysis(get<Handle>(handle), analysis, true);
}

void update_matrix(const void* handle, const void* descriptor, void* values, int part) {
  if (part != 0) unsupported("an update of the diagonal alone");
  Analysis& analysis = analysed(descriptor);
  analysis.matrix.values = values;
  submit_analysis(get<Handle>(handle), analysis, false);
}

template <class Right>
void solve(const void* of_handle, Op op_a, Op op_b, const void* alpha_pointer, const void* a, const void* of_b,
           const void* of_c, Type compute, int /*algorithm*/, const void* descriptor) {
  const Handle& handle = get<Handle>(of_handle);
  const Dense& b = get<Right>(of_b);
  const Dense& c = get<Right>(of_c);
  check_system(op_a, op_b, get<SparseMatrix>(a), b, c, compute);
  const Analysis& analysis = analysed(descriptor);
  require(analysis.matrix.rows == c.rows && analysis.op == op_a, "the analysis was of another matrix or operation");

  Job job(handle.stream);
  const Operand alpha = job.scalar("alpha", compute, alpha_pointer, handle.pointer_mode);
  const DenseOperand right(job, b.is_vector ? "vecX" : "matB", b, Access::kRead);
  const DenseOperand solution(job, c.is_vector ? "vecY" : "matC", c, Access::kWrite);
  if (analysis.buffer != nullptr) {
    job.reads("the analysis's externalBuffer", Type::kUint8, analysis.buffer, vector_of({"bufferSize", kBufferBytes}));
  }
  job.allow_trial_run();
  job.submit(double(analysis.matrix.nnz) * double(c.columns), compute,
             [=, result = analysis.result](const Operands& at) {
               const std::shared_ptr<const Triangle> triangle = *result;
               if (!triangle) return;  // the analysis faulted or has not run, which has been reported
               const DenseView from = right.view(at, op_b);
               const DenseView to = solution.view(at);
               // All are solved before any is stored, since the two may be one array.
               std::vector<std::vector<Number>> columns(c.columns, std::vector<Number>(c.rows));
               for (Size column = 0; column < c.columns; ++column) {
                 for (Size row = 0; row < c.rows; ++row)
                   columns[column][row] = times(at.value(alpha), from.get(row, column));
                 triangle->solve(columns[column]);
               }
               for (Size column = 0; column < c.columns; ++column) {
                 for (Size row = 0; row < c.rows; ++row) to.set(row, column, columns[column][row]);
               }
             });
}

// SpSV's form of one of SpSM's calls.
template <auto Function>
struct OfVector;
template <class... Rest, void (*Function)(const void*, Op, Op, Rest...)>
struct OfVector<Function> {
  static void call(const void* handle, Op op, Rest... rest) { Function(handle, op, Op::kNone, rest...); }
};

struct IluInfo : device::Object {
  static constexpr std::string_view kNoun = "csrilu02Info_t";

  std::atomic<int> zero_pivot = -1;
};

// Factors without fill, in place. Returns the first row whose pivot is zero or missing, or -1.
Size factor_incompletely(Elements& a, Size size, bool numeric) {
  const std::vector<Size> starts = row_starts(a, size);
  std::vector<Size> diagonal(size, -1);
  std::vector<Size> in_row(size, -1);  // by column
  Size zero_pivot = -1;
  for (Size row = 0; row < size; ++row) {
    for (Size i = starts[row]; i < starts[row + 1]; ++i) in_row[a[i].column] = i;
    for (Size i = starts[row]; numeric && i < starts[row + 1] && a[i].column < row; ++i) {
      const Size pivot = diagonal[a[i].column];
      if (pivot < 0) continue;
      a[i].value = over(a[i].value, a[pivot].value);
      for (Size j = pivot + 1; j < starts[a[i].column + 1]; ++j) {
        if (const Size target = in_row[a[j].column]; target >= 0) a[target].value -= times(a[i].value, a[j].value);
      }
    }
    diagonal[row] = in_row[row];
    if (zero_pivot < 0 && (diagonal[row] < 0 || (numeric && a[diagonal[row]].value == 0.0))) zero_pivot = row;
    for (Size i = starts[row]; i < starts[row + 1]; ++i) in_row[a[i].column] = -1;
  }
  return zero_pivot;
}

void ilu_size(Type /*type*/, const void* handle, int m, int nnz, const void* /*description*/, void* /*values*/,
              void* /*offsets*/, void* /*columns*/, const void* /*info*/, int* size) {
  get<Handle>(handle);
  require(m >= 0 && nnz >= 0, "m or nnz is negative");
  need(size) = kBufferBytes;
}

template <bool Numeric>
void ilu(Type type, const void* handle, int m, int nnz, const void* of_description, void* values, void* offsets,
         void* columns, const void* of_info, int /*policy*/, void* buffer) {
  const Description& description = get<Description>(of_description);
  if (description.matrix_type != 0) fail(Code::kMatrixTypeNotSupported, "the matrix type is not general");
  const Sparse a = checked({Format::kCsr, m, m, nnz, offsets, columns, values, IndexType::k32, description.base, type});
  Job job(get<Handle>(handle).stream);
  const SparseOperand matrix(job, {"csrRowPtrA", "csrColIndA", "csrValA"}, a,
                             Numeric ? SparseOperand::kNewValues : SparseOperand::kPattern);
  declare_buffer(job, "pBuffer", buffer);
  job.submit(0, type, [=, info = device::lookup<IluInfo>(of_info)](const Operands& at) {
    Elements elements = matrix.read(at);
    const Size row = factor_incompletely(elements, m, Numeric);
    info->zero_pivot = row < 0 ? -1 : static_cast<int>(row) + a.base;
    matrix.write(at, elements);
  });
}

void get_zero_pivot(const void* of_handle, const void* of_info, int* position) {
  const Handle& handle = get<Handle>(of_handle);
  const auto info = device::lookup<IluInfo>(of_info);
  Job job(handle.stream);
  const Operand result = job.result("position", Type::kInt32, position, handle.pointer_mode);
  job.make_host_wait();
  job.submit(0, [=](const Operands& at) { *at.as<int>(result) = info->zero_pivot; });
  if (const int row = info->zero_pivot; row >= 0)
    fail(Code::kZeroPivot, fmt::format("the pivot of row {} is zero", row));
}

}  // namespace

void list_solves(Table& table) {
  table.add<create_object<Analysis>, "cusparseSpSV_createDescr", "cusparseSpSM_createDescr">();
  table.add<destroy_object<Analysis>, "cusparseSpSV_destroyDescr", "cusparseSpSM_destroyDescr">();
  table.add<update_matrix, "cusparseSpSV_updateMatrix", "cusparseSpSM_updateMatrix">();
  table.add<OfVector<solve_size<DenseVector>>::call, "cusparseSpSV_bufferSize">();
  table.add<OfVector<analyse<DenseVector>>::call, "cusparseSpSV_analysis">();
  table.add<OfVector<solve<DenseVector>>::call, "cusparseSpSV_solve">();
  table.add<solve_size<DenseMatrix>, "cusparseSpSM_bufferSize">();
  table.add<analyse<DenseMatrix>, "cusparseSpSM_analysis">();
  table.add<solve<DenseMatrix>, "cusparseSpSM_solve">();
  table.add<create_object<IluInfo>, "cusparseCreateCsrilu02Info">();
  table.add<destroy_object<IluInfo>, "cusparseDestroyCsrilu02Info">();
  table.add_typed<ilu_size, "cusparse?csrilu02_bufferSize", "SDCZ">();
  table.add_typed<ilu<false>, "cusparse?csrilu02_analysis", "SDCZ">();
  table.add_typed<ilu<true>, "cusparse?csrilu02", "SDCZ">();
  table.add<get_zero_pivot, "cusparseXcsrilu02_zeroPivot">();
}

}  // namespace margay::libraries::cusparse
