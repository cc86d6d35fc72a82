// cublasLtMatmul: D = epilogue(alpha op(A) op(B) + beta C), with scales.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "libraries/cublaslt/problem.h"

namespace margay::libraries::cublaslt {
namespace {

using cublas::Temporary;

// Those that the call lacks name nothing.
struct MatmulOperands {
  Operand alpha, beta;
  Operand a, b, c, d;
  Operand a_scale, b_scale, c_scale, d_scale, aux_scale;
  Operand bias, aux;
  Operand d_amax, aux_amax;
};

// The manual's approximation by tanh.
struct Gelu {
  static constexpr double kCubic = 0.044715;
  static constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

  static double inner(double x) { return std::tanh(kSlope * (x + (kCubic * x * x * x))); }
  static double value(double x) { return 0.5 * x * (1 + inner(x)); }
  static double derivative(double x) {
    const double t = inner(x);
    return 0.5 * (1 + t + (x * (1 - (t * t)) * kSlope * (1 + (3 * kCubic * x * x))));
  }
};

// Runs one call, batch by batch.
class Multiplication {
 public:
  Multiplication(const Problem& problem, const MatmulOperands& names, const Operands& operands, bool tf32)
      : problem_(problem), op_(problem.op), names_(names), at_(operands), tf32_(tf32) {}

  void run() {
    for (batch_ = 0; batch_ < problem_.d.batches; ++batch_) run_batch();
    if (names_.d_amax) store(Type::kFloat, at_[names_.d_amax], 0, d_amax_);
    if (names_.aux_amax) store(Type::kFloat, at_[names_.aux_amax], 0, aux_amax_);
  }

 private:
  using Column = std::vector<double>;
  using D = MatmulDescription;

  void* in_batch(Operand operand) const { return at_.at(operand, batch_); }
  double scale_of(Operand operand, Size index = 0) const { return operand ? at_.as<float>(operand)[index] : 1; }

  void run_batch() {
    const Problem& p = problem_;
    // Sums of int8 outgrow a float's digits.
    const Type type = p.compute.accumulator == Type::kInt32 ? Type::kDouble : cublas::blas_type(p.c.type);
    const auto read = [&](Operand operand, const MatrixLayout& matrix) {
      return at_[operand] != nullptr ? read_matrix(type, matrix, in_batch(operand))
                                     : Temporary(type, matrix.rows, matrix.columns);
    };
    const Temporary a = read(names_.a, p.a);
    const Temporary b = read(names_.b, p.b);
    const Temporary sum = read(names_.c, p.c);
    const Number beta = at_.value(names_.beta) * scale_of(names_.c_scale);
    if (op_.pointer_mode == D::kAlphaVector || op_.a_scale_mode != 0 || op_.b_scale_mode != 0) {
      const Temporary product(type, p.m, p.n);
      multiply(1, op_.transa, a, op_.transb, b, 0, product);
      add_scaled_by_vectors(product, beta.real(), sum);
    } else {
      const Number alpha = at_.value(names_.alpha) * scale_of(names_.a_scale) * scale_of(names_.b_scale);
      multiply(alpha, op_.transa, a, op_.transb, b, beta, sum, tf32_);
    }
    if (op_.has(D::kBiasGradientOfA)) write_sums_of_rows(a);
    if (op_.has(D::kBiasGradientOfB)) write_sums_of_rows(b);
    if (op_.has(~1U) || names_.d_scale || names_.d_amax) finish_columns(sum);
    if (op_.has(D::kBiasGradient)) write_sums_of_rows(sum);
    write_matrix(p.d, in_batch(names_.d), sum);
  }

  void add_scaled_by_vectors(const Temporary& product, double beta, const Temporary& sum) const {
    const bool alphas = op_.pointer_mode == D::kAlphaVector;
    for (Size j = 0; j < sum.columns; ++j) {
      for (Size i = 0; i < sum.rows; ++i) {
        const Number alpha = load(op_.scale_type, in_batch(names_.alpha), alphas ? i : 0) *
                             scale_of(names_.a_scale, op_.a_scale_mode != 0 ? i : 0) *
                             scale_of(names_.b_scale, op_.b_scale_mode != 0 ? j : 0);
        store(sum.type, sum.at(i, j), 0,
              (alpha * load(sum.type, product.at(i, j))) + (beta * load(sum.type, sum.at(i, j))));
      }
    }
  }

  void write_sums_of_rows(const Temporary& matrix) const {
    const Temporary ones(matrix.type, matrix.columns, 1);
    for (Size j = 0; j < matrix.columns; ++j) store(ones.type, ones.data, j, 1);
    const Temporary sums(matrix.type, matrix.rows, 1);
    multiply(1, Op::kNone, matrix, Op::kNone, ones, 0, sums);
    convert(op_.bias_type, in_batch(names_.bias), sums.type, sums.data, sums.rows);
  }

  void finish_columns(const Temporary& sum) {
    const Size m = problem_.m;
    Column bias(m);
    Column column(m);
    if (op_.has(D::kBias)) convert(Type::kDouble, bias.data(), op_.bias_type, in_batch(names_.bias), m);
    for (Size j = 0; j < problem_.n; ++j) {
      convert(Type::kDouble, column.data(), sum.type, sum.at(0, j), m);
      if (op_.has(D::kBias)) std::ranges::transform(column, bias, column.begin(), std::plus());
      if (op_.has(D::kRelu | D::kReluGradient)) apply_relu(column, j);
      if (op_.has(D::kGelu | D::kGeluGradient)) apply_gelu(column, j);
      scale_column(column, scale_of(names_.d_scale), d_amax_);
      convert(sum.type, sum.at(0, j), Type::kDouble, column.data(), m);
    }
  }

  static void scale_column(Column& column, double factor, double& amax) {
    for (double& value : column) {
      amax = std::max(amax, std::abs(value));
      value *= factor;
    }
  }

  void apply_relu(Column& column, Size j) const {
    auto* const mask =
        names_.aux ? static_cast<std::uint8_t*>(in_batch(names_.aux)) + (j * op_.aux_leading / 8) : nullptr;
    const bool forward = op_.has(D::kRelu);
    if (forward && mask != nullptr) std::fill_n(mask, (column.size() + 7) / 8, 0);
    for (std::size_t i = 0; i < column.size(); ++i) {
      const unsigned bit = 1U << (i % 8);
      const bool passes = forward ? !(column[i] < 0) : mask == nullptr || (mask[i / 8] & bit) != 0;
      if (forward && passes && mask != nullptr) mask[i / 8] |= bit;
      if (!passes) column[i] = 0;
    }
  }

  void apply_gelu(Column& column, Size j) {
    const Size m = problem_.m;
    const cublas::Matrix aux = {op_.aux_type, in_batch(names_.aux), m, problem_.n, op_.aux_leading};
    Column inputs = column;
    if (op_.has(D::kGelu)) {
      std::ranges::transform(inputs, column.begin(), Gelu::value);
      scale_column(inputs, scale_of(names_.aux_scale), aux_amax_);
      if (names_.aux) convert(aux.type, aux.at(0, j), Type::kDouble, inputs.data(), m);
    } else if (names_.aux) {
      convert(Type::kDouble, inputs.data(), aux.type, aux.at(0, j), m);
      for (Size i = 0; i < m; ++i) column[i] *= Gelu::derivative(inputs[i] * scale_of(names_.aux_scale));
    }
  }

  const Problem& problem_;
  const D& op_;
  const MatmulOperands& names_;
  const Operands& at_;
  const bool tf32_;
  Size batch_ = 0;
  double d_amax_ = 0;
  double aux_amax_ = 0;
};

Layout in_batches(const Problem& p, const Layout& layout, Dimension stride) {
  return p.d.batches == 1 ? layout : layout.strided({"BATCH_COUNT", p.d.batches}, stride);
}

void declare_scales(Job& job, const Problem& p, MatmulOperands& names) {
  const auto scales = [&](const char* name, const void* pointer, Dimension count = {}) {
    return pointer != nullptr ? job.reads(name, Type::kFloat, pointer, vector_of(count)) : Operand();
  };
  const auto amax = [&](const char* name, void* pointer) {
    return pointer != nullptr ? job.writes(name, Type::kFloat, pointer, vector_of({})) : Operand();
  };
  names.a_scale = scales("A_SCALE_POINTER", p.op.a_scale, p.op.a_scale_mode != 0 ? Dimension{"m", p.m} : Dimension());
  names.b_scale = scales("B_SCALE_POINTER", p.op.b_scale, p.op.b_scale_mode != 0 ? Dimension{"n", p.n} : Dimension());
  names.c_scale = scales("C_SCALE_POINTER", p.op.c_scale);
  names.d_scale = scales("D_SCALE_POINTER", p.op.d_scale);
  names.aux_scale = scales("EPILOGUE_AUX_SCALE_POINTER", p.op.aux_scale);
  names.d_amax = amax("AMAX_D_POINTER", p.op.d_amax);
  names.aux_amax = amax("EPILOGUE_AUX_AMAX_POINTER", p.op.aux_amax);
}

void declare_epilogue(Job& job, const Problem& p, MatmulOperands& names) {
  using D = MatmulDescription;
  const D& op = p.op;
  if (op.has(D::kBias | D::kWritesBias)) {
    require(op.bias != nullptr, "the epilogue needs BIAS_POINTER");
    const Dimension count = op.has(D::kBiasGradientOfB) ? Dimension{"n", p.n} : Dimension{"m", p.m};
    const Layout layout = in_batches(p, vector_of(count), {"BIAS_BATCH_STRIDE", op.bias_stride});
    names.bias = op.has(D::kBias) ? job.reads("BIAS_POINTER", op.bias_type, op.bias, layout)
                                  : job.writes("BIAS_POINTER", op.bias_type, op.bias, layout);
  }
  if (!op.has(D::kAuxiliary)) return;
  require(op.aux != nullptr, "the epilogue needs EPILOGUE_AUX_POINTER");
  const Layout elements = in_batches(p, matrix_of({"m", p.m}, {"n", p.n}, {"EPILOGUE_AUX_LD", op.aux_leading}),
                                     {"EPILOGUE_AUX_BATCH_STRIDE", op.aux_stride});
  const Layout bytes =
      in_batches(p, matrix_of({"m / 8", (p.m + 7) / 8}, {"n", p.n}, {"EPILOGUE_AUX_LD / 8", op.aux_leading / 8}),
                 {"EPILOGUE_AUX_BATCH_STRIDE / 8", op.aux_stride / 8});
  const Type type = op.has_mask() ? Type::kUint8 : op.aux_type;
  const Layout& layout = op.has_mask() ? bytes : elements;
  names.aux = op.has(D::kRelu | D::kGelu) ? job.writes("EPILOGUE_AUX_POINTER", type, op.aux, layout)
                                          : job.reads("EPILOGUE_AUX_POINTER", type, op.aux, layout);
}

// The workspace is not declared, since the one algorithm asks for none.
void matmul(void* handle, const MatmulDescription* description, const void* alpha, const void* a,
            const MatrixLayout* a_layout, const void* b, const MatrixLayout* b_layout, const void* beta, const void* c,
            const MatrixLayout* c_layout, void* d, const MatrixLayout* d_layout, const void* /*algorithm*/,
            void* /*workspace*/, std::size_t /*workspace_bytes*/, void* stream) {
  check_handle(handle);
  const Problem p(description, a_layout, b_layout, c_layout, d_layout);
  if (p.m == 0 || p.n == 0 || p.d.batches == 0) return;
  Job job(stream);
  job.allow_trial_run();
  MatmulOperands names;
  const bool alphas = p.op.pointer_mode == MatmulDescription::kAlphaVector;
  const PointerMode mode = alphas ? PointerMode::kHost : static_cast<PointerMode>(p.op.pointer_mode);
  names.alpha = alphas
                    ? job.reads("alpha", p.op.scale_type, alpha,
                                in_batches(p, vector_of({"m", p.m}), {"ALPHA_VECTOR_BATCH_STRIDE", p.op.alpha_stride}))
                    : job.scalar("alpha", p.op.scale_type, alpha, mode);
  names.beta = job.scalar("beta", p.op.scale_type, beta, mode);
  names.a = job.reads("A", p.a.type, a, stored_layout(p.a));
  names.b = job.reads("B", p.b.type, b, stored_layout(p.b));
  names.c = job.reads("C", p.c.type, c, stored_layout(p.c));
  job.unread_if_zero(names.c, names.beta);
  names.d = job.writes("D", p.d.type, d, stored_layout(p.d));
  declare_scales(job, p, names);
  declare_epilogue(job, p, names);
  const bool tf32 = p.compute.rounds(p.a.type, p.m, p.n, p.k);
  job.submit(cublas::flops(p.d.type, 1.0 * p.m * p.n * p.k * p.d.batches), tf32 ? Type::kTf32 : p.a.type,
             [p, names, tf32](const Operands& at) { Multiplication(p, names, at, tf32).run(); });
}

// cublasLtMatmulHeuristicResult_t
struct HeuristicResult {
  std::array<std::uint64_t, 8> algorithm = {};
  std::size_t workspace_bytes = 0;
  int status = 0;
  float waves = 1;
  std::array<int, 4> reserved = {};
};

void get_heuristic(void* handle, const MatmulDescription* description, const MatrixLayout* a, const MatrixLayout* b,
                   const MatrixLayout* c, const MatrixLayout* d, const void* preference, int requested,
                   HeuristicResult* results, int* count) {
  check_handle(handle);
  need(count) = 0;
  require(preference != nullptr, "preference is null");
  require(requested > 0, "requestedAlgoCount must be positive");
  [[maybe_unused]] const Problem checked(description, a, b, c, d);
  need(results) = {};
  *count = 1;
}

void check_algorithm(void* handle, const MatmulDescription* description, const MatrixLayout* a, const MatrixLayout* b,
                     const MatrixLayout* c, const MatrixLayout* d, const void* /*algorithm*/, HeuristicResult* result) {
  check_handle(handle);
  [[maybe_unused]] const Problem checked(description, a, b, c, d);
  *result = {.algorithm = need(result).algorithm};
}

}  // namespace

void list_matmul(Table& table) {
  table.add<matmul, "cublasLtMatmul">();
  table.add<get_heuristic, "cublasLtMatmulAlgoGetHeuristic">();
  table.add<check_algorithm, "cublasLtMatmulAlgoCheck">();
}

}  // namespace margay::libraries::cublaslt
