// flags: -lcublasLt
// cuBLASLt. Each product shows the status of the heuristic, and then a hash of all its outputs or the call's status.
#include <cublasLt.h>

#include <functional>

#include "blas_values.h"

#define SHOW(call) (std::printf("%s: %d\n", #call, int(call)), std::fflush(stdout))

namespace {

using T = cudaDataType;

constexpr int M = 32, N = 16, K = 48, kElements = 4096, kBytes = kElements * 16;
enum Slot { kA, kB, kC, kD, kBias, kAux, kScales, kSlots };

cublasLtHandle_t handle;
char *device, *workspace;

char* slot(Slot which) {
  return device + which * kBytes;
}

struct Product {
  T a = CUDA_R_32F, b = a, c = a, d = c;
  int compute = CUBLAS_COMPUTE_32F;
  T scale = CUDA_R_32F;
  int epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  T bias = d, aux = d;  // as they are filled and hashed
  int transa = CUBLAS_OP_T, transb = CUBLAS_OP_N;
  int order = CUBLASLT_ORDER_COL;
  int batches = 1;
  int m = M, n = N, k = K;
  double alpha = 2, beta = -1;
  int pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  bool in_place = false;
  std::function<void(cublasLtMatmulDesc_t, cublasLtMatrixLayout_t*)> adjust;
};

template <class Value>
void set(cublasLtMatmulDesc_t description, int attribute, Value value) {
  cublasLtMatmulDescSetAttribute(description, cublasLtMatmulDescAttributes_t(attribute), &value, sizeof value);
}
template <class Value>
void set(cublasLtMatrixLayout_t layout, int attribute, Value value) {
  cublasLtMatrixLayoutSetAttribute(layout, cublasLtMatrixLayoutAttribute_t(attribute), &value, sizeof value);
}

cublasLtMatrixLayout_t layout_of(const Product& p, T type, int rows, int columns) {
  cublasLtMatrixLayout_t layout = nullptr;
  cublasLtMatrixLayoutCreate(&layout, type, rows, columns, p.order == CUBLASLT_ORDER_COL ? rows : columns);
  set(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, p.order);
  set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, p.batches);
  set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{p.batches > 1 ? 2048 : 0});
  return layout;
}

// The ReLU epilogues keep a mask of bits.
T aux_type(const Product& p) {
  return (p.epilogue & (CUBLASLT_EPILOGUE_RELU | 8)) != 0 ? CUDA_R_8I : p.aux;
}

void fill(const Product& p) {
  std::vector<char> host(kSlots * kBytes);
  const T types[kSlots] = {p.a, p.b, p.c, p.d, p.bias, aux_type(p), p.scale};
  for (int which = 0; which < kSlots; ++which) {
    Random random(which + 1);
    for (int i = 0; i < kElements; ++i) {
      const Number number = which == kScales ? std::ldexp(1, i % 3 - 1) : random.small();
      put(types[which], &host[which * kBytes], i, number);
    }
  }
  cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice);
}

std::string hash_outputs(const Product& p) {
  std::vector<char> host(kSlots * kBytes);
  if (cudaMemcpy(host.data(), device, host.size(), cudaMemcpyDeviceToHost) != cudaSuccess) return "fault";
  Hash outputs[4];
  outputs[0].add(p.in_place ? p.c : p.d, &host[(p.in_place ? kC : kD) * kBytes], kElements);
  outputs[1].add(p.bias, &host[kBias * kBytes], 256);
  outputs[2].add(aux_type(p), &host[kAux * kBytes], kElements);
  outputs[3].add(p.scale, &host[kScales * kBytes], 16);
  std::string text = outputs[0].text();
  if (p.epilogue != CUBLASLT_EPILOGUE_DEFAULT) text += "." + outputs[1].text() + "." + outputs[2].text();
  return p.adjust ? text + "." + outputs[3].text() : text;
}

std::string multiply(const Product& p) {
  cublasLtMatmulDesc_t description = nullptr;
  if (const int status = cublasLtMatmulDescCreate(&description, cublasComputeType_t(p.compute), p.scale)) {
    return "description E" + std::to_string(status);
  }
  set(description, CUBLASLT_MATMUL_DESC_TRANSA, p.transa);
  set(description, CUBLASLT_MATMUL_DESC_TRANSB, p.transb);
  set(description, CUBLASLT_MATMUL_DESC_POINTER_MODE, p.pointer_mode);
  set(description, CUBLASLT_MATMUL_DESC_EPILOGUE, p.epilogue);
  if ((p.epilogue & (4 | 16 | 256 | 512)) != 0) set(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, slot(kBias));
  if ((p.epilogue & 128) != 0) {
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, slot(kAux));
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{128});
  }
  cublasLtMatrixLayout_t layouts[] = {p.transa ? layout_of(p, p.a, p.k, p.m) : layout_of(p, p.a, p.m, p.k),
                                      p.transb ? layout_of(p, p.b, p.n, p.k) : layout_of(p, p.b, p.k, p.n),
                                      layout_of(p, p.c, p.m, p.n), layout_of(p, p.d, p.m, p.n)};
  if (p.adjust) p.adjust(description, layouts);

  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulPreferenceCreate(&preference);
  const std::uint64_t workspace_bytes = 32 << 20;
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, 8);
  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  const int heuristic = cublasLtMatmulAlgoGetHeuristic(handle, description, layouts[0], layouts[1], layouts[2],
                                                       layouts[3], preference, 1, &best, &found);
  if (found != 0) fill(p);
  double scalars[4] = {};
  put(p.scale, scalars, 0, p.alpha);
  put(p.scale, scalars + 2, 0, p.beta);
  const bool beta_on_host = p.pointer_mode == 0 || p.pointer_mode == 4;
  const int status =
      cublasLtMatmul(handle, description, p.pointer_mode == 0 ? (void*)scalars : slot(kScales), slot(kA), layouts[0],
                     slot(kB), layouts[1], beta_on_host ? (void*)(scalars + 2) : slot(kScales) + 512, slot(kC),
                     layouts[2], slot(p.in_place ? kC : kD), layouts[p.in_place ? 2 : 3],
                     found != 0 ? &best.algo : nullptr, workspace, workspace_bytes, nullptr);
  for (const cublasLtMatrixLayout_t layout : layouts) cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulPreferenceDestroy(preference);
  cublasLtMatmulDescDestroy(description);
  const std::string outcome = status != 0 ? "E" + std::to_string(status) : found != 0 ? hash_outputs(p) : "ok";
  return std::to_string(heuristic) + "," + outcome;
}

void show(const std::string& name, const Product& product) {
  std::printf("%s: %s\n", name.c_str(), multiply(product).c_str());
  std::fflush(stdout);
}

Product changed(Product product, const std::function<void(Product&)>& change) {
  change(product);
  return product;
}

// Only the combinations that succeed are printed.
void types() {
  const std::pair<int, T> computes[] = {{64, CUDA_R_16F}, {64, CUDA_R_32F}, {68, CUDA_R_32F}, {68, CUDA_C_32F},
                                        {68, CUDA_R_16F}, {69, CUDA_R_32F}, {74, CUDA_R_32F}, {75, CUDA_R_32F},
                                        {77, CUDA_R_32F}, {77, CUDA_C_32F}, {70, CUDA_R_64F}, {70, CUDA_C_64F},
                                        {72, CUDA_R_32I}, {72, CUDA_R_32F}};
  for (const auto& [compute, scale] : computes) {
    std::printf("compute %d, scale %s:", compute, facts(scale).name);
    for (const TypeFacts& a : kTypes) {
      for (const TypeFacts& c : kTypes) {
        // With these the real library takes any D, and writes floats to it.
        if (compute > 73 && a.real == CUDA_R_32F && c.type != a.type) continue;
        const std::string outcome = multiply({a.type, a.type, c.type, c.type, compute, scale});
        if (outcome.find('E') == std::string::npos) std::printf(" %s,%s=%s", a.name, c.name, outcome.c_str());
      }
    }
    std::printf("\n");
  }
  for (const T a : {CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16F}) {
    for (const T b : {CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16F}) {
      std::printf("%s by %s:", facts(a).name, facts(b).name);
      for (const T c : {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F}) {
        for (const T d : {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2}) {
          std::printf(" %s,%s=%s", facts(c).name, facts(d).name, multiply({a, b, c, d}).c_str());
        }
      }
      std::printf("\n");
    }
  }
}

const Product kFloat, kHalf = {CUDA_R_16F}, kBfloat = {CUDA_R_16BF};
const Product kDouble = {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, 70, CUDA_R_64F};
const Product kFp8 = {CUDA_R_8F_E4M3, CUDA_R_8F_E4M3, CUDA_R_16BF};
const Product kInt8 = {CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, 72, CUDA_R_32F, 1, CUDA_R_32F};
const Product kInt32 = {CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, 72, CUDA_R_32I};
const std::pair<std::string, Product> kFamilies[] = {{"f32", kFloat},  {"f16", kHalf}, {"bf16", kBfloat},
                                                     {"f64", kDouble}, {"e4m3", kFp8}, {"i8", kInt8},
                                                     {"i32", kInt32}};

void options() {
  for (const auto& [name, base] : kFamilies) {
    for (const int epilogue : {2, 130, 4, 6, 134, 136, 152, 32, 160, 36, 164, 192, 208, 256, 512, 3}) {
      // The GPU's tanh is approximate, which shows in the last digit of a half.
      if (name == "f16" && (epilogue & 64) != 0) continue;
      if (name == "i8" && (epilogue & 128) != 0) continue;
      show(name + " epilogue " + std::to_string(epilogue), changed(base, [&](Product& p) {
             p.epilogue = epilogue;
             if (epilogue >= 256) p.transa = CUBLAS_OP_N, p.transb = CUBLAS_OP_T;
           }));
    }
    std::printf("%s transposes:", name.c_str());
    for (int i = 0; i < 8; ++i) {
      const auto change = [&](Product& p) { p.transa = i & 1, p.transb = i >> 1 & 1, p.order = i >> 2; };
      std::printf(" %s", multiply(changed(base, change)).c_str());
    }
    std::printf("\n%s pointer modes:", name.c_str());
    for (int mode = 1; mode < 6; ++mode) {
      std::printf(" %s", multiply(changed(base, [&](Product& p) { p.pointer_mode = mode; })).c_str());
    }
    std::printf("\n");
    show(name + " in place", changed(base, [](Product& p) { p.in_place = true; }));
    show(name + " beta 0", changed(base, [](Product& p) { p.beta = 0; }));
    show(name + " batches", changed(base, [](Product& p) { p.batches = 2; }));
    show(name + " odd m", changed(base, [](Product& p) { p.m = 31; }));
    show(name + " odd n", changed(base, [](Product& p) { p.n = 15; }));
    show(name + " k 40", changed(base, [](Product& p) { p.k = 40; }));
    show(name + " odd k", changed(base, [](Product& p) { p.k = 47; }));
    show(name + " bias by rows", changed(base, [](Product& p) { p.epilogue = 4, p.order = 1; }));
  }
}

void adjusted(const char* name, Product product,
              std::function<void(cublasLtMatmulDesc_t, cublasLtMatrixLayout_t*)> adjust) {
  product.adjust = adjust;
  show(name, product);
}

void scales() {
  float* scale = reinterpret_cast<float*>(slot(kScales));
  Product narrow = {CUDA_R_8F_E4M3, CUDA_R_8F_E4M3, CUDA_R_16F, CUDA_R_8F_E4M3};
  narrow.bias = narrow.aux = CUDA_R_16F;
  for (const int attribute : {17, 18, 19, 20, 21}) {
    const auto adjust = [&](auto description, auto) { set(description, attribute, scale); };
    std::printf("scale %d ", attribute);
    adjusted("to bf16", kFp8, adjust);
    adjusted("  to e4m3", narrow, adjust);
    adjusted("  in half", kHalf, adjust);
  }
  adjusted("scale and amax", changed(narrow, [](Product& p) { p.epilogue = 6; }), [&](auto description, auto) {
    set(description, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scale);
    set(description, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scale + 4);
  });
  adjusted("saturated", changed(narrow, [](Product& p) { p.alpha = 64; }), nullptr);
  adjusted("aux in half", changed(narrow, [](Product& p) { p.epilogue = 164; }), [](auto, auto) {});
  adjusted("aux in e4m3", changed(narrow, [](Product& p) { p.epilogue = 164, p.aux = CUDA_R_8F_E4M3; }),
           [&](auto description, auto) {
             set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, CUDA_R_8F_E4M3);
             set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, scale);
             set(description, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, scale + 4);
           });
  Product wide = {CUDA_R_8F_E4M3, CUDA_R_8F_E4M3, CUDA_R_32F};
  wide.epilogue = 4, wide.bias = CUDA_R_16BF;
  show("bias of fp8 to float", wide);
  adjusted("scales by row and column", kFp8, [&](auto description, auto) {
    set(description, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale);
    set(description, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale + 64);
    set(description, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    set(description, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  });
}

void layouts() {
  const Product biased = changed(kHalf, [](Product& p) { p.epilogue = 4; });
  const Product batched = changed(biased, [](Product& p) { p.batches = 2; });
  adjusted("one bias for batches", batched, [](auto, auto) {});
  adjusted("a bias for each batch", batched, [](auto description, auto) { set(description, 10, std::int64_t{64}); });
  adjusted("bias in float", changed(biased, [](Product& p) { p.bias = CUDA_R_32F; }),
           [](auto description, auto) { set(description, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUDA_R_32F); });
  adjusted("no bias", biased, [](auto description, auto) { set(description, 8, (void*)nullptr); });
  adjusted("short aux", changed(kHalf, [](Product& p) { p.epilogue = 160; }),
           [](auto description, auto) { set(description, 12, std::int64_t{8}); });
  adjusted("odd mask", changed(kHalf, [](Product& p) { p.epilogue = 130; }),
           [](auto description, auto) { set(description, 12, std::int64_t{64}); });
  show("gradient of a transposed A", changed(kHalf, [](Product& p) { p.epilogue = 256; }));
  show("gradient of a plain B", changed(kHalf, [](Product& p) { p.epilogue = 512; }));
  adjusted("mismatched k", kFloat,
           [](auto, auto each) { set(each[1], CUBLASLT_MATRIX_LAYOUT_ROWS, std::uint64_t{40}); });
  adjusted("mismatched D", kFloat,
           [](auto, auto each) { set(each[3], CUBLASLT_MATRIX_LAYOUT_COLS, std::uint64_t{8}); });
  adjusted("short lda", kFloat, [](auto, auto each) { set(each[0], CUBLASLT_MATRIX_LAYOUT_LD, std::int64_t{8}); });
  adjusted("wide ldd", kFloat, [](auto, auto each) { set(each[3], CUBLASLT_MATRIX_LAYOUT_LD, std::int64_t{64}); });
  adjusted("A by rows", kFloat, [](auto, auto each) { set(each[0], CUBLASLT_MATRIX_LAYOUT_ORDER, 1); });
  adjusted("mismatched batches", kFloat, [](auto, auto each) { set(each[0], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2); });
  adjusted("one A for batches", changed(kFloat, [](Product& p) { p.batches = 2; }),
           [](auto, auto each) { set(each[0], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); });
  adjusted("transposed C", kFloat, [](auto description, auto) { set(description, CUBLASLT_MATMUL_DESC_TRANSC, 1); });
  show("k 0", changed(kFloat, [](Product& p) { p.k = 0; }));
}

// Each attribute's size and first value.
template <class Descriptor, class Attribute>
void attributes(const char* name, Descriptor descriptor, int count,
                cublasStatus_t (*get)(Descriptor, Attribute, void*, size_t, size_t*),
                cublasStatus_t (*put)(Descriptor, Attribute, const void*, size_t)) {
  std::printf("%s:", name);
  for (int attribute = 0; attribute < count; ++attribute) {
    size_t size = 0, written = 0;
    long value = 0;
    if (get(descriptor, Attribute(attribute), nullptr, 0, &size) != 0 || size > sizeof value) continue;
    get(descriptor, Attribute(attribute), &value, size, &written);
    std::printf(" %d:%zu=%lx", attribute, written, value);
  }
  long value[2] = {};
  size_t written = 0;
  std::printf("\n  wrong size %d %d, null %d, unknown %d\n", get(descriptor, Attribute(0), value, 16, &written),
              put(descriptor, Attribute(0), value, 16), put(descriptor, Attribute(0), nullptr, 4),
              put(descriptor, Attribute(99), value, 4));
}

void descriptors() {
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixTransformDescOpaque_t transform;
  SHOW(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  SHOW(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 16, 16, 16));
  SHOW(cublasLtMatmulPreferenceInit(&preference));
  SHOW(cublasLtMatrixTransformDescInit(&transform, CUDA_R_32F));
  attributes("product", &product, 39, cublasLtMatmulDescGetAttribute, cublasLtMatmulDescSetAttribute);
  attributes("layout", &layout, 9, cublasLtMatrixLayoutGetAttribute, cublasLtMatrixLayoutSetAttribute);
  attributes("preference", &preference, 13, cublasLtMatmulPreferenceGetAttribute, cublasLtMatmulPreferenceSetAttribute);
  attributes("transform", &transform, 4, cublasLtMatrixTransformDescGetAttribute,
             cublasLtMatrixTransformDescSetAttribute);
  int id = 0, count = 0;
  cublasLtMatmulAlgo_t algorithm;
  cublasLtMatmulHeuristicResult_t checked;
  const T f = CUDA_R_32F;
  SHOW(cublasLtMatmulAlgoGetIds(handle, CUBLAS_COMPUTE_32F, f, f, f, f, f, 1, &id, &count));
  SHOW(count);
  SHOW(cublasLtMatmulAlgoInit(handle, CUBLAS_COMPUTE_32F, f, f, f, f, f, id, &algorithm));
  SHOW(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &count, 4));
  SHOW(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &id, 4, nullptr));
  SHOW(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT, &id, 4, nullptr));
  SHOW(cublasLtMatmulAlgoGetHeuristic(handle, &product, &layout, &layout, &layout, &layout, &preference, 0, &checked,
                                      &count));
  SHOW(cublasLtMatmulAlgoGetHeuristic(handle, &product, &layout, &layout, &layout, &layout, &preference, 1, &checked,
                                      &count));
  SHOW(cublasLtMatmulAlgoCheck(handle, &product, &layout, &layout, &layout, &layout, &checked.algo, &checked));
  const float one = 1, zero = 0;
  const auto multiply_with = [&](const float* beta, void* c, cublasLtMatrixLayout_t c_layout) {
    return cublasLtMatmul(handle, &product, &one, slot(kA), &layout, slot(kB), &layout, beta, c, c_layout, slot(kD),
                          &layout, nullptr, nullptr, 0, nullptr);
  };
  fill(kFloat);
  SHOW(multiply_with(&zero, nullptr, &layout));
  SHOW(multiply_with(&zero, nullptr, nullptr));
  SHOW(cublasLtGetVersion() / 10000);
  SHOW(cublasLtGetCudartVersion() / 1000);
  SHOW(cublasLtGetProperty(MAJOR_VERSION, &id));
  size_t capacity = 0;
  SHOW(cublasLtHeuristicsCacheGetCapacity(&capacity));
  SHOW(capacity);
  SHOW(cublasLtHeuristicsCacheSetCapacity(16));
  std::printf("%s: %s\n", cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED),
              cublasLtGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED));
}

void transforms() {
  for (const T from : {CUDA_R_32F, CUDA_R_16F, CUDA_R_8I}) {
    std::printf("transform from %s:", facts(from).name);
    for (int i = 0; i < 8; ++i) {
      Product p = {from, from, from, i < 4 ? from : CUDA_R_32F};
      fill(p);
      const int transposed = i & 1;
      cublasLtMatrixTransformDesc_t description = nullptr;
      cublasLtMatrixTransformDescCreate(&description, CUDA_R_32F);
      cublasLtMatrixTransformDescSetAttribute(description, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &transposed, 4);
      const auto a = layout_of(p, from, transposed ? N : M, transposed ? M : N), b = layout_of(p, from, M, N);
      p.order = i >> 1 & 1;
      const auto c = layout_of(p, p.d, M, N);
      const float alpha = 2, beta = transposed ? 0 : -1;
      const int status =
          cublasLtMatrixTransform(handle, description, &alpha, slot(kA), a, &beta, transposed ? nullptr : slot(kB),
                                  transposed ? nullptr : b, slot(kD), c, nullptr);
      std::printf(" %d,%s", status, hash_outputs(p).c_str());
      for (const auto layout : {a, b, c}) cublasLtMatrixLayoutDestroy(layout);
      cublasLtMatrixTransformDescDestroy(description);
    }
    std::printf("\n");
  }
}

}  // namespace

int main() {
  cublasLtCreate(&handle);
  cudaMalloc(&device, kSlots * kBytes);
  cudaMalloc(&workspace, 32 << 20);
  for (const auto part : {types, options, scales, layouts, transforms, descriptors}) part();
  cudaFree(device);
  cudaFree(workspace);
  cublasLtDestroy(handle);
}
