// flags: -lcuda
// reloads MODE [COUNT]: loads modules and resets the device again and again. The loops print how many bytes the process
// has grown by, over their second half.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#define REQUIRE(holds) ((holds) ? void() : (std::printf("line %d failed\n", __LINE__), std::exit(1)))

constexpr int kInitial = 40;
constexpr auto kSharedBytes = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
constexpr int kUsualSharedBytes = 48 << 10;

__device__ int launches = kInitial;

__global__ void count_launch(int* out) { *out = ++launches; }

__global__ void copy_word(int* out, const int* in) { *out = *in; }

// Its kernel stores `number`, plus its variable if it has one, which it then changes. It is long enough to show if kept.
std::string module_text(int number, bool has_variable) {
  std::string text = ".version 8.0\n.target sm_90\n.address_size 64\n";
  if (has_variable) text += ".global .u32 base = " + std::to_string(kInitial) + ";\n";
  text += ".visible .entry give(.param .u64 out) {\n.reg .b32 %r; .reg .b64 %a;\nmov.u32 %r, 0;\n";
  if (has_variable) text += "atom.global.add.u32 %r, [base], 1;\n";
  for (int i = 0; i < 100; ++i) text += "add.u32 %r, %r, 1;\nsub.u32 %r, %r, 1;\n";
  return text + "add.u32 %r, %r, " + std::to_string(number) + ";\nld.param.u64 %a, [out];\nst.global.u32 [%a], %r;\n}\n";
}

struct Module {
  Module(int number, bool has_variable) {
    REQUIRE(cuModuleLoadData(&module, module_text(number, has_variable).c_str()) == CUDA_SUCCESS);
    REQUIRE(cuModuleGetFunction(&function, module, "give") == CUDA_SUCCESS);
  }

  void launch(int* out, CUstream stream = nullptr) const {
    void* arguments[] = {&out};
    REQUIRE(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr) == CUDA_SUCCESS);
  }

  int shared_limit() const {
    int bytes = 0;
    REQUIRE(cuFuncGetAttribute(&bytes, kSharedBytes, function) == CUDA_SUCCESS);
    return bytes;
  }

  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

template <class Launch>
int result_of(Launch launch) {
  int* out = nullptr;
  int result = 0;
  REQUIRE(cudaMalloc(&out, sizeof *out) == cudaSuccess);
  launch(out);
  REQUIRE(cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost) == cudaSuccess);
  REQUIRE(cudaFree(out) == cudaSuccess);
  return result;
}

// Whatever the last module of the same code was left with, this one begins afresh.
void use_once(int number, bool has_variable) {
  const Module loaded(number, has_variable);
  REQUIRE(result_of([&](int* out) { loaded.launch(out); }) == number + (has_variable ? kInitial : 0));
  REQUIRE(loaded.shared_limit() == kUsualSharedBytes);
  REQUIRE(cuFuncSetAttribute(loaded.function, kSharedBytes, 2 * kUsualSharedBytes) == CUDA_SUCCESS);
  REQUIRE(cuModuleUnload(loaded.module) == CUDA_SUCCESS);
}

void use_and_reset() {
  REQUIRE(result_of([](int* out) { count_launch<<<1, 1>>>(out); }) == kInitial + 1);
  const Module left_loaded(0, true);
  REQUIRE(result_of([&](int* out) { left_loaded.launch(out); }) == kInitial);
  REQUIRE(cudaDeviceReset() == cudaSuccess);
}

void use_in_two_contexts(bool has_variable) {
  const Module first(1, has_variable);
  REQUIRE(cuFuncSetAttribute(first.function, kSharedBytes, 2 * kUsualSharedBytes) == CUDA_SUCCESS);
  REQUIRE(result_of([&](int* out) { first.launch(out); }) == 1 + (has_variable ? kInitial : 0));
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  use_once(1, has_variable);
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  REQUIRE(first.shared_limit() == 2 * kUsualSharedBytes);
}

void launch_graph_of_unloaded_module(int others) {
  const Module loaded(-1, false);
  REQUIRE(-1 == result_of([&](int* out) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal) == cudaSuccess);
    loaded.launch(out, cudaStreamPerThread);
    REQUIRE(cudaStreamEndCapture(cudaStreamPerThread, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    REQUIRE(cuModuleUnload(loaded.module) == CUDA_SUCCESS);
    for (int number = 0; number < others; ++number) use_once(number, false);
    REQUIRE(cudaGraphLaunch(executable, nullptr) == cudaSuccess);
    REQUIRE(cudaGraphExecDestroy(executable) == cudaSuccess && cudaGraphDestroy(graph) == cudaSuccess);
  }));
}

void use_address_from_before_reset(int resets) {
  int* stale = nullptr;
  REQUIRE(cudaGetSymbolAddress(reinterpret_cast<void**>(&stale), launches) == cudaSuccess);
  for (int round = 0; round < resets; ++round) use_and_reset();
  result_of([&](int* out) { copy_word<<<1, 1>>>(out, stale); });
}

long resident_bytes() {
  long all = 0;
  long resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * 4096;
}

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  const int count = argc > 2 ? std::stoi(argv[2]) : 0;
  REQUIRE(cudaFree(nullptr) == cudaSuccess);
  if (mode == "contexts") use_in_two_contexts(count != 0);
  if (mode == "graph") launch_graph_of_unloaded_module(count);
  if (mode == "stale") use_address_from_before_reset(count);
  if (mode != "same" && mode != "plain" && mode != "distinct" && mode != "reset") return 0;
  long halfway = 0;
  for (int round = 0; round < count; ++round) {
    if (round == count / 2) halfway = resident_bytes();
    mode == "reset" ? use_and_reset() : use_once(mode == "distinct" ? round : 7, mode != "plain");
  }
  std::printf("%ld\n", resident_bytes() - halfway);
}
