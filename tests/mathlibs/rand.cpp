// flags: -lcurand
// Every generator and distribution of cuRAND's host API, over seeds, offsets, orderings and successive calls.
#include <curand.h>

#include <cstring>
#include <sstream>
#include <string>

#include "arrays.h"

namespace {

constexpr size_t kMost = 300000;  // more than one round of any generator's subsequences

unsigned hash(const void* data, size_t bytes) {
  unsigned state = 2166136261U;
  for (size_t i = 0; i < bytes; ++i) state = (state ^ static_cast<const unsigned char*>(data)[i]) * 16777619U;
  return state;
}

int generate(curandGenerator_t generator, char kind, void* out, size_t n, double lambda) {
  switch (kind) {
    case 'b':
      return curandGenerate(generator, static_cast<unsigned*>(out), n);
    case 'B':
      return curandGenerateLongLong(generator, static_cast<unsigned long long*>(out), n);
    case 'u':
      return curandGenerateUniform(generator, static_cast<float*>(out), n);
    case 'U':
      return curandGenerateUniformDouble(generator, static_cast<double*>(out), n);
    case 'n':
      return curandGenerateNormal(generator, static_cast<float*>(out), n, 1, 2);
    case 'N':
      return curandGenerateNormalDouble(generator, static_cast<double*>(out), n, 1, 2);
    case 'l':
      return curandGenerateLogNormal(generator, static_cast<float*>(out), n, 0.5F, 0.25F);
    case 'L':
      return curandGenerateLogNormalDouble(generator, static_cast<double*>(out), n, 0.5, 0.25);
    default:
      return curandGeneratePoisson(generator, static_cast<unsigned*>(out), n, lambda);
  }
}

// A script is letters with numbers: a setting with its value, or a distribution with a count. Capitals are 64 bits.
void run(int type, const char* script, bool on_host = false) {
  static const Workspace device(kMost * 8);
  static std::vector<double> host(kMost);
  curandGenerator_t generator;
  (on_host ? curandCreateGeneratorHost : curandCreateGenerator)(&generator, curandRngType_t(type));
  printf("generator %d%s\n", type, on_host ? " on the host" : "");
  std::istringstream steps(script);
  double lambda = 1;
  char kind;
  for (unsigned long long n; steps >> kind >> n;) {
    const std::string step = "  " + (kind + std::to_string(n));
    if (kind == 's') show(step.c_str(), curandSetPseudoRandomGeneratorSeed(generator, n));
    if (kind == 'o') show(step.c_str(), curandSetGeneratorOffset(generator, n));
    if (kind == 'r') show(step.c_str(), curandSetGeneratorOrdering(generator, curandOrdering_t(n)));
    if (kind == 'd') show(step.c_str(), curandSetQuasiRandomGeneratorDimensions(generator, n));
    if (kind == 'g') show(step.c_str(), curandGenerateSeeds(generator));
    if (kind == 'm') lambda = double(n) / 10;
    if (std::strchr("sordgm", kind) != nullptr) continue;

    const int status = generate(generator, kind, on_host ? host.data() : device.data, n, lambda);
    const size_t bytes = status != 0 ? 0 : n * (std::isupper(kind) ? 8 : 4);
    if (!on_host) cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost);
    printf("%s: %d", step.c_str(), status);
    const auto* singles = reinterpret_cast<const float*>(host.data());
    if (bytes != 0 && std::strchr("nl", kind) != nullptr) print(Values(singles, singles + n), 4);
    if (bytes != 0 && std::strchr("NL", kind) != nullptr)
      print(Values(host.data(), host.data() + n), type == 141 ? 6 : 9);
    if (bytes != 0 && std::strchr("nlNL", kind) == nullptr) printf(" %08x", hash(host.data(), bytes));
    printf("\n");
  }
  curandDestroyGenerator(generator);
}

void computed_generators() {
  for (const int type : {101, 121, 161}) {
    run(type, "b7 u5 U5 n6 N6 l4 L4 b3 n3 N1 l5 B4 b0 b3");
    run(type, "s81985529216486895 b4099 n8200 u90001 U140001 N100000 b270001 L6000 l170000 b300000");
    run(type, "s7 o4099 n10 b10 s7 b3 s8 U5001 g0 b5 o123456789012345 N10 b9000 r100 b9 r103 b9001 n9000 U5 b5000");
    run(type, "s3 m1 p1001 m10 p1000 m45 p999 m1000 p5000 m19990 p5000 m20000 p500 m20010 p5001 m3000000 p500 b9000");
    run(type, "s5 b9 u4099 n100 U7 N8 l6 L6 m70 p99 b5", true);
    run(type, type == 101 ? "s9 r104 b300000" : "s9 r104 b300000 n9000 U5 b300000");
    run(type, "r104", true);
    run(type, "d2 r201 r7 m0 p4 m4000010 p4 b4");
  }
}

void tabulated_generators(bool quick) {
  run(101, "s7 r102 b9000 u5 n6 U5 N6 o5000 b9");
  run(121, "r102 b5");
  run(161, "r102 b5");
  for (const int type : {141, 142}) {
    if (quick && type == CURAND_RNG_PSEUDO_MT19937) continue;
    run(type, "s777 b70001 u5 U5 n6 N6 l4 L4 n3 B4 m45 p999 b90000 s777 u9 s778 u9 o5 d2 r102 r201 b9");
    run(type, "s777 b100 s778 b16284 b32768 b9 b300000 s779 g0 b9");
    run(type, "s777 r103 b70001 u5 n6");
  }
  for (const int type : {201, 202, 203, 204}) {
    run(type,
        "b9 B9 u7 U7 n5 N5 l5 L5 d3 u9 u10 o1000 b300 B300 U30000 n300 m45 p999 d20000 u20000 d20001 d0 s1 r101 r201");
  }
  run(200, "d2 u10 N10", true);

  curandDirectionVectors32_t* narrow;
  curandDirectionVectors64_t* wide;
  unsigned* narrow_constants;
  unsigned long long* wide_constants;
  for (const int set : {101, 102, 103, 104}) {
    const int narrow_status = curandGetDirectionVectors32(&narrow, curandDirectionVectorSet_t(set));
    show("32-bit vectors", narrow_status, narrow_status != 0 ? 0 : hash(narrow, 20000 * sizeof *narrow));
    const int wide_status = curandGetDirectionVectors64(&wide, curandDirectionVectorSet_t(set));
    show("64-bit vectors", wide_status, wide_status != 0 ? 0 : hash(wide, 20000 * sizeof *wide));
  }
  TRY(curandGetScrambleConstants32(&narrow_constants));
  TRY(curandGetScrambleConstants64(&wide_constants));
  show("constants", 0, hash(narrow_constants, 20000 * 4), hash(wide_constants, 20000 * 8));
}

void streams_and_errors() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const Array out(CUDA_R_32I, 8, 1);
  curandGenerator_t generator;
  for (const curandRngType_t type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
    curandCreateGenerator(&generator, type);
    TRY(curandSetStream(generator, stream));
    show("first", curandGenerate(generator, out, 8), out);
    show("replayed", replay(stream, 3, [&] { return curandGenerate(generator, out, 8); }), out);
    show("after the graph", curandGenerate(generator, out, 8), out);
    show_timing("uniform", stream, [&] { return curandGenerateUniform(generator, out, 8); });
    show_timing("seeds", stream, [&] { return curandGenerateSeeds(generator); });
    show_timing("Poisson", stream, [&] { return curandGeneratePoisson(generator, out, 8, 3); });
    unsigned seed = 0;
    show_waiting("with a new seed", stream, [&] {
      return curandSetPseudoRandomGeneratorSeed(generator, ++seed) + curandGenerate(generator, out, 8);
    });
    show("destroying waits", 0, waits(stream, [&] { curandDestroyGenerator(generator); }));
  }
  int version = 0;
  TRY(curandGetVersion(&version));
  show("major version", curandGetProperty(MAJOR_VERSION, &version), version);
  TRY(curandGetProperty(libraryPropertyType(9), &version));
  TRY(curandCreateGenerator(&generator, curandRngType_t(55)));
  TRY(curandGenerate(nullptr, out, 8));
  TRY(curandSetPseudoRandomGeneratorSeed(nullptr, 1));
  TRY(curandDestroyGenerator(nullptr));
  curandDiscreteDistribution_t distribution;
  TRY(curandCreatePoissonDistribution(0, &distribution));
  TRY(curandCreatePoissonDistribution(400001, &distribution));
  TRY(curandCreatePoissonDistribution(4, nullptr));
  TRY(curandDestroyDistribution(nullptr));
  cudaStreamDestroy(stream);
}

}  // namespace

// Any argument leaves out MT19937.
int main(int count, char** /*words*/) {
  computed_generators();
  tabulated_generators(count > 1);
  streams_and_errors();
}
