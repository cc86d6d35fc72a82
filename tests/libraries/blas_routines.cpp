// flags: -lcublas
// Every typed routine of cuBLAS. A line gives a hash of the results for each valid choice of options; then for the _64
// form and for scalars on the device; then, by position, what comes of each argument being wrong or at an edge.
#include "blas_calls.h"

namespace {

using Fill = Argument::Fill;

struct Row {
  std::string pattern;  // '?' stands for each letter
  std::string letters;
  Arguments arguments;
};

const Argument op = choice(3), uplo = choice(2), side = choice(2), diag = choice(2);
const Argument X = array(), incx = increment(2), incy = increment(3), stride = fixed(kStride);
const Argument U = array(kOwn, Fill::kUnits), Xs = pointers(), Ds = pointers(kOwn, Fill::kDistinct);
const Argument ints = array(CUDA_R_32I), pivots = array(CUDA_R_32I, Fill::kPivots);
const Argument info(Kind::kHostResult, 0, CUDA_R_32I), position = result(CUDA_R_32I), order = fixed(4);
const Argument a = alpha(), b = sparing(beta()), real_a = alpha(kReal), real_b = sparing(beta(kReal));
const Argument sparing_a = sparing(a), unchecked_op = without_edges(op), d1 = without_edges(scalar({2}));

std::vector<Row> level1() {
  return {
      {"I?amax_v2", "sdcz", {20, X, incx, position}},
      {"I?amin_v2", "sdcz", {20, X, incx, position}},
      {"?asum_v2", "SD", {20, X, incx, result()}},
      {"S?asum_v2", "c", {20, X, incx, result(kReal)}},
      {"D?asum_v2", "z", {20, X, incx, result(kReal)}},
      {"?nrm2_v2", "SD", {20, X, incx, result()}},
      {"S?nrm2_v2", "c", {20, X, incx, result(kReal)}},
      {"D?nrm2_v2", "z", {20, X, incx, result(kReal)}},
      {"?dot_v2", "SD", {20, X, incx, X, incy, result()}},
      {"?dotu_v2", "CZ", {20, X, incx, X, incy, result()}},
      {"?dotc_v2", "CZ", {20, X, incx, X, incy, result()}},
      {"?axpy_v2", "SDCZ", {20, sparing_a, X, incx, X, incy}},
      {"?copy_v2", "SDCZ", {20, X, incx, X, incy}},
      {"?swap_v2", "SDCZ", {20, X, incx, X, incy}},
      {"?scal_v2", "SDCZ", {20, sparing_a, X, incx}},
      {"?sscal_v2", "C", {20, real_a, X, incx}},
      {"?dscal_v2", "Z", {20, real_a, X, incx}},
      {"?rot_v2", "SDCZ", {20, X, incx, X, incy, real_a, b}},
      {"?srot_v2", "C", {20, X, incx, X, incy, real_a, real_b}},
      {"?drot_v2", "Z", {20, X, incx, X, incy, real_a, real_b}},
      {"?rotm_v2", "SD", {20, X, incx, X, incy, scalar({-1, 2, 3, 4, 5})}},
      {"?rotm_v2", "SD", {20, X, incx, X, incy, scalar({1, 2, 3, 4, 5})}},
      {"?rotm_v2", "SD", {20, X, incx, X, incy, scalar({-2, 2, 3, 4, 5})}},
      {"?rotg_v2", "SDCZ", {scalar({{3, 1}}), scalar({{-4, 2}}), result(kReal), result()}},
      {"?rotg_v2", "SDCZ", {scalar({{-12, 0}}), scalar({{5, 0}}), result(kReal), result()}},
      {"?rotmg_v2", "SD", {d1, scalar({3}), scalar({4}), scalar({1}), scalar({9, 9, 9, 9, 9})}},
      {"?rotmg_v2", "SD", {d1, scalar({3}), scalar({1}), scalar({4}), scalar({9, 9, 9, 9, 9})}},
  };
}

std::vector<Row> level2() {
  std::vector<Row> rows = {
      {"?gemv_v2", "SDCZ", {unchecked_op, 5, 4, sparing_a, X, 7, X, incx, b, X, incy}},
      {"?gbmv_v2", "SDCZ", {op, 6, 5, 2, 1, a, X, 7, X, incx, b, X, incy}},
      {"?symv_v2", "SDCZ", {uplo, 5, a, X, 7, X, incx, b, X, incy}},
      {"?hemv_v2", "CZ", {uplo, 5, a, X, 7, X, incx, b, X, incy}},
      {"?sbmv_v2", "SD", {uplo, 5, 2, a, X, 7, X, incx, b, X, incy}},
      {"?hbmv_v2", "CZ", {uplo, 5, 2, a, X, 7, X, incx, b, X, incy}},
      {"?spmv_v2", "SD", {uplo, 5, a, X, X, incx, b, X, incy}},
      {"?hpmv_v2", "CZ", {uplo, 5, a, X, X, incx, b, X, incy}},
      {"?trmv_v2", "SDCZ", {uplo, op, diag, 5, X, 7, X, incx}},
      {"?tbmv_v2", "SDCZ", {uplo, op, diag, 5, 2, X, 7, X, incx}},
      {"?tpmv_v2", "SDCZ", {uplo, op, diag, 5, X, X, incx}},
      {"?trsv_v2", "SDCZ", {uplo, op, diag, 5, U, 7, X, incx}},
      {"?tbsv_v2", "SDCZ", {uplo, op, diag, 5, 2, U, 7, X, incx}},
      {"?tpsv_v2", "SDCZ", {uplo, op, diag, 5, U, X, incx}},
      {"?ger_v2", "SD", {5, 4, a, X, incx, X, incy, X, 7}},
      {"?geru_v2", "CZ", {5, 4, a, X, incx, X, incy, X, 7}},
      {"?gerc_v2", "CZ", {5, 4, a, X, incx, X, incy, X, 7}},
      {"?syr_v2", "SDCZ", {uplo, 5, a, X, incx, X, 7}},
      {"?her_v2", "CZ", {uplo, 5, real_a, X, incx, X, 7}},
      {"?spr_v2", "SD", {uplo, 5, a, X, incx, X}},
      {"?hpr_v2", "CZ", {uplo, 5, real_a, X, incx, X}},
      {"?syr2_v2", "SDCZ", {uplo, 5, a, X, incx, X, incy, X, 7}},
      {"?her2_v2", "CZ", {uplo, 5, a, X, incx, X, incy, X, 7}},
      {"?spr2_v2", "SD", {uplo, 5, a, X, incx, X, incy, X}},
      {"?hpr2_v2", "CZ", {uplo, 5, a, X, incx, X, incy, X}},
      {"?gemvBatched", "SDCZ", {unchecked_op, 5, 4, a, Xs, 7, Xs, incx, b, Xs, incy, kBatches}},
      {"?gemvStridedBatched",
       "SDCZ",
       {unchecked_op, 5, 4, a, X, 7, stride, X, incx, fixed(0), b, X, incy, stride, kBatches}},
  };
  const std::tuple<std::string, cudaDataType, cudaDataType> mixed[] = {{"H?H", CUDA_R_16F, CUDA_R_16F},
                                                                       {"H?S", CUDA_R_16F, CUDA_R_32F},
                                                                       {"T?T", CUDA_R_16BF, CUDA_R_16BF},
                                                                       {"T?S", CUDA_R_16BF, CUDA_R_32F}};
  for (const auto& [name, in, out] : mixed) {
    rows.push_back({name + "gemvBatched",
                    "S",
                    {unchecked_op, 5, 4, a, pointers(in), 7, pointers(in), incx, b, pointers(out), incy, kBatches}});
    rows.push_back({name + "gemvStridedBatched",
                    "S",
                    {unchecked_op, 5, 4, a, array(in), 7, stride, array(in), incx, stride, b, array(out), incy, stride,
                     kBatches}});
  }
  return rows;
}

std::vector<Row> level3() {
  const Arguments gemm = {op, op, 5, 4, 3, sparing_a, X, 7, X, 6, b, X, 8};
  const Arguments batched = {op, op, 5, 4, 3, a, Xs, 7, Xs, 6, b, Xs, 8, kBatches};
  const Arguments strided = {op, op, 5, 4, 3, a, X, 7, stride, X, 6, fixed(0), b, X, 8, stride, kBatches};
  const Argument type = fixed(CUDA_C_32F);
  return {
      {"?gemm_v2", "SDCZ", gemm},
      {"?gemm", "H", gemm},
      {"?gemm3m", "CZ", gemm},
      {"?gemmBatched", "SDCZH", batched},
      {"?gemm3mBatched", "C", batched},
      {"?gemmStridedBatched", "SDCZH", strided},
      {"?gemm3mStridedBatched", "C", strided},
      {"?symm_v2", "SDCZ", {side, uplo, 5, 4, a, X, 7, X, 6, b, X, 8}},
      {"?hemm_v2", "CZ", {side, uplo, 5, 4, a, X, 7, X, 6, b, X, 8}},
      {"?syrk_v2", "SDCZ", {uplo, op, 5, 3, a, X, 7, b, X, 8}},
      {"?herk_v2", "CZ", {uplo, op, 5, 3, real_a, X, 7, real_b, X, 8}},
      {"?syrkEx", "C", {uplo, op, 5, 3, a, X, type, 7, b, X, type, 8}},
      {"?syrk3mEx", "C", {uplo, op, 5, 3, a, X, type, 7, b, X, type, 8}},
      {"?herkEx", "C", {uplo, op, 5, 3, real_a, X, type, 7, real_b, X, type, 8}},
      {"?herk3mEx", "C", {uplo, op, 5, 3, real_a, X, type, 7, real_b, X, type, 8}},
      {"?syr2k_v2", "SDCZ", {uplo, op, 5, 3, a, X, 7, X, 6, b, X, 8}},
      {"?her2k_v2", "CZ", {uplo, op, 5, 3, a, X, 7, X, 6, real_b, X, 8}},
      {"?syrkx", "SDCZ", {uplo, op, 5, 3, a, X, 7, X, 6, b, X, 8}},
      {"?herkx", "CZ", {uplo, op, 5, 3, a, X, 7, X, 6, real_b, X, 8}},
      {"?trmm_v2", "SDCZ", {side, uplo, op, diag, 5, 4, a, X, 7, X, 6, X, 8}},
      {"?trsm_v2", "SDCZ", {side, uplo, op, diag, 5, 4, a, U, 7, X, 6}},
      {"?trsmBatched", "SDCZ", {side, uplo, op, diag, 5, 4, a, pointers(kOwn, Fill::kUnits), 7, Xs, 6, kBatches}},
  };
}

std::vector<Row> extensions() {
  return {
      {"?geam", "SDCZ", {op, op, 5, 4, sparing_a, X, 7, b, X, 6, X, 8}},
      {"?dgmm", "SDCZ", {side, 5, 4, X, 7, X, incx, X, 8}},
      {"?tpttr", "SDCZ", {uplo, 5, X, X, 7}},
      {"?trttp", "SDCZ", {uplo, 5, X, 7, X}},
      {"?getrfBatched", "SDCZ", {4, Ds, 7, ints, ints, kBatches}},
      {"?getrfBatched", "SD", {4, Ds, 7, fixed(0), ints, kBatches}},
      {"?getrsBatched", "SDCZ", {op, order, 2, pointers(kOwn, Fill::kUnits), 7, pivots, Xs, 6, info, kBatches}},
      {"?getrsBatched", "SD", {op, 4, 2, pointers(kOwn, Fill::kUnits), 7, fixed(0), Xs, 6, info, fixed(kBatches)}},
      {"?getriBatched", "SDCZ", {order, pointers(kOwn, Fill::kUnits), 7, pivots, Xs, 6, ints, kBatches}},
      {"?getriBatched", "SD", {4, pointers(kOwn, Fill::kUnits), 7, fixed(0), Xs, 6, ints, kBatches}},
      {"?matinvBatched", "SDCZ", {4, Ds, 7, Xs, 6, ints, kBatches}},
      {"?geqrfBatched", "SDCZ", {5, 4, Ds, 7, Xs, info, kBatches}},
      {"?gelsBatched", "SDCZ", {op, 5, 4, 2, Ds, 7, Xs, 6, info, ints, kBatches}},
  };
}

// The arguments with their choices made, for the `variant`th combination; nothing if there are not so many.
Arguments chosen(Arguments arguments, int variant) {
  for (Argument& each : arguments) {
    if (each.kind != Kind::kChoice) continue;
    const int values = int(each.value);
    each.value = variant % values;
    variant /= values;
  }
  return variant == 0 ? arguments : Arguments();
}

void print_edges(Caller& caller, const std::string& name, cudaDataType type, const Arguments& described) {
  for (size_t i = 0; i < described.size(); ++i) {
    const Kind kind = described[i].kind;
    std::vector<long> values;
    if (kind == Kind::kSize) values = {-1, 0, 1};
    if (kind == Kind::kIncrement) values = {-2, 0};
    if (kind == Kind::kChoice) values = {-1, described[i].value};
    if (kind == Kind::kScalar) values = {0};
    if (values.empty() || !described[i].has_edges) continue;
    std::printf(" %zu:", i + 1);
    for (const long value : values) {
      Arguments arguments = chosen(described, 0);
      arguments[i].value = value;
      if (kind == Kind::kScalar) {
        arguments[i].numbers[0] = 0;
        if (arguments[i].spares_next && i + 1 < arguments.size()) arguments[i + 1].poisoned = true;
      }
      const std::string outcome = caller.call(name, type, arguments);
      // Threads race for an element that is written with no increment.
      const bool races = kind == Kind::kIncrement && value == 0 && outcome[0] != 'E';
      std::printf("%s%s", value == values[0] ? "" : ",", races ? "ok" : outcome.c_str());
    }
  }
}

void run(Caller& caller, const Row& row, char letter) {
  std::string name = "cublas" + row.pattern;
  name[name.find('?')] = letter;
  const cudaDataType type = kTypes[std::string("SDCZH").find(char(std::toupper(letter)))].type;
  std::printf("%s", name.c_str() + 6);
  for (int variant = 0; !chosen(row.arguments, variant).empty(); ++variant) {
    std::printf(" %s", caller.call(name, type, chosen(row.arguments, variant)).c_str());
  }
  const Arguments first = chosen(row.arguments, 0);
  const bool has_wide_form = dlsym(RTLD_DEFAULT, (name + "_64").c_str()) != nullptr;
  std::printf(" | %s", has_wide_form ? caller.call(name + "_64", type, first).c_str() : "-");
  std::printf(" %s |", caller.call(name, type, first, true).c_str());
  print_edges(caller, name, type, row.arguments);
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace

int main() {
  Caller caller;
  for (const auto& rows : {level1(), level2(), level3(), extensions()}) {
    for (const Row& row : rows) {
      for (const char letter : row.letters) run(caller, row, letter);
    }
  }
}
