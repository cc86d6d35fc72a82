// flags: -lcuda
// wgmma in every type and width, on seeded data. It writes the PTX of each spelling itself.
// Usage: products SECTION [FILE]. It prints a hash for each case, and FILE gets the operands and the results.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "random.h"

using std::string;
using std::to_string;

#define CHECK(call)                                \
  if (CUresult status = (call)) {                  \
    printf("line %d: %d\n", __LINE__, int(status)); \
    exit(1);                                       \
  }

struct Type {
  string name;
  int width, exponent_bits;  // no exponent for an integer
};
const Type F16{"f16", 16, 5}, BF16{"bf16", 16, 8}, TF32{"tf32", 32, 8}, E4M3{"e4m3", 8, 4}, E5M2{"e5m2", 8, 5};
const Type F32{"f32", 32, 8}, S32{"s32", 32, 0}, S8{"s8", 8, 0}, U8{"u8", 8, 0}, B1{"b1", 1, 0};

// Near one; spread over many binades; near the least numbers; near the greatest; any bits; with zeros and infinities.
enum Data { kNear, kSpread, kTiny, kHuge, kAnyBits, kSpecial, kKindsOfData, kAddresses };

constexpr int THREADS = 128, HALF_OF_SHARED = 24 << 10;

struct Memory {
  uint32_t shared[2 * HALF_OF_SHARED / 4];  // A's half, and B's
  uint32_t a[4][THREADS], metadata[THREADS], d[128][THREADS];
};

struct Case {
  Type d, a, b;
  bool sparse = false, a_in_registers = false, satfinite = false, accumulates = true;
  int n = 8, selector = 0, scale_a = 1, scale_b = 1, transpose_a = 0, transpose_b = 0;
  uint64_t descriptor_a = 0, descriptor_b = 0;
  int data = kNear;

  int registers() const { return n * d.width / 64; }
  string opcode() const {
    return string("wgmma.mma_async") + (sparse ? ".sp" : "") + ".sync.aligned.m64n" + to_string(n) + "k" +
           to_string((sparse ? 512 : 256) / a.width) + "." + d.name + "." + a.name + "." + b.name +
           (satfinite ? ".satfinite" : "") + (a.width == 1 ? ".and.popc" : "");
  }
  string last_operands() const {
    string text = sparse ? ", e, " + to_string(selector) + ", p" : ", p";
    if (a.exponent_bits) text += ", " + to_string(scale_a) + ", " + to_string(scale_b);
    if (a.width == 16 && !a_in_registers) text += ", " + to_string(transpose_a);
    return a.width == 16 ? text + ", " + to_string(transpose_b) : text;
  }
};

string ptx_of(const Case& c) {
  const auto at = [](size_t offset, int row) { return "[own+" + to_string(offset + row * THREADS * 4) + "]"; };
  string loads = "ld.global.b32 e, " + at(offsetof(Memory, metadata), 0) + ";\n", stores, d;
  for (int i = 0; i < 4; ++i) loads += "ld.global.b32 a" + to_string(i) + ", " + at(offsetof(Memory, a), i) + ";\n";
  for (int i = 0; i < c.registers(); ++i) {
    loads += "ld.global.b32 d" + to_string(i) + ", " + at(offsetof(Memory, d), i) + ";\n";
    stores += "st.global.b32 " + at(offsetof(Memory, d), i) + ", d" + to_string(i) + ";\n";
    d += (i ? ", d" : "d") + to_string(i);
  }
  return R"(.version 8.4
    .target sm_90a
    .address_size 64
    .extern .shared .align 1024 .b8 tiles[];
    .entry multiply(.param .u64 memory, .param .u64 first, .param .u64 second, .param .u32 accumulates) {
    .reg .b32 a<4>, d<128>, e, i, base, to;
    .reg .b64 all, own, from, da, db, x, y;
    .reg .pred p;
    ld.param.u64 all, [memory];
    mov.u32 i, %tid.x;
    mad.wide.u32 own, i, 4, all;
    mov.u32 base, tiles;
  fill:
    mad.wide.u32 from, i, 16, all;
    mad.lo.u32 to, i, 16, base;
    ld.global.v2.b64 {x, y}, [from];
    st.shared.v2.b64 [to], {x, y};
    add.u32 i, i, 128;
    setp.lt.u32 p, i, 3072;
    @p bra fill;
    fence.proxy.async;
    bar.sync 0;
    shr.u32 base, base, 4;
    cvt.u64.u32 x, base;
    ld.param.u64 da, [first];
    ld.param.u64 db, [second];
    add.u64 da, da, x;
    add.u64 db, db, x;
    ld.param.u32 i, [accumulates];
    setp.ne.u32 p, i, 0;
    )" + loads + "wgmma.fence.sync.aligned;\n" + c.opcode() + " {" + d + "}, " +
         (c.a_in_registers ? "{a0, a1, a2, a3}" : "da") + ", db" + c.last_operands() +
         ";\nwgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;\n" + stores + "ret;\n}\n";
}

uint32_t random_word(Random& random, const Type& type, int data) {
  if (type.name == "s32" && data == kHuge) return 0x7fff0000 + random.bits() % 0x20000;
  if (type.exponent_bits == 0 || data == kAnyBits) return random.bits();
  const int fraction_bits = type.width - 1 - type.exponent_bits, top = (1 << type.exponent_bits) - 1, one = top / 2;
  uint32_t word = 0;
  for (int shift = 0; shift < 32; shift += type.width) {
    int exponent = one + random.between(-1, 1);
    uint32_t fraction = random.bits() & ((1u << fraction_bits) - 1);
    if (data == kSpread) exponent = one + random.between(-7, 4);
    if (data == kTiny) exponent = random.between(0, 2);
    if (data == kHuge) exponent = random.one_in(8) ? top - 1 : exponent;
    if (data == kSpecial && !random.one_in(4)) exponent = random.one_in(100) ? top : 0, fraction = 0;
    word |= ((random.bits() & 1) << (type.width - 1) | exponent << fraction_bits | fraction) << shift;
  }
  return word;
}

void fill(Memory& memory, const Case& c, Random& random) {
  // With tiny data on both sides, the products of the wide types would all be zero.
  const int data_of_b = c.data == kTiny && c.b.exponent_bits == 8 ? kSpread : c.data;
  for (int i = 0; i < HALF_OF_SHARED / 4; ++i) {
    memory.shared[i] = random_word(random, c.a, c.data);
    memory.shared[HALF_OF_SHARED / 4 + i] = random_word(random, c.b, data_of_b);
  }
  for (int thread = 0; thread < THREADS; ++thread) {
    for (auto& row : memory.a) row[thread] = random_word(random, c.a, c.data);
    for (auto& row : memory.d) row[thread] = random_word(random, c.d, c.data);
    uint32_t& kept = memory.metadata[thread];
    for (int i = 0; i < 8; ++i) kept = kept << 4 | (c.a.width == 32 ? random.pick({4, 14}) : random.pick({4, 8, 9, 12, 13, 14}));
  }
}

// A picks out single elements of B, each of which holds its own address.
void fill_with_addresses(Memory& memory) {
  for (int i = 0; i < HALF_OF_SHARED / 2; ++i) memory.shared[i] = (0x400 + 2 * i) * 0x10001 + 0x10000;
  for (int thread = 0; thread < THREADS; ++thread) {
    const int row = thread % 32 / 4;
    memory.a[0][thread] = memory.a[3][thread] = row / 2 == thread % 4 ? 0x3c00 << row % 2 * 16 : 0;
    memory.a[1][thread] = memory.a[2][thread] = 0;
    memory.metadata[thread] = thread < 32 ? 0x44444444 : 0xeeeeeeee;
  }
}

FILE* dump;

void run(const Case& c, Random& random) {
  static Memory memory;
  c.data == kAddresses ? fill_with_addresses(memory) : fill(memory, c, random);
  if (dump) fwrite(&memory, offsetof(Memory, d) + c.registers() * sizeof memory.d[0], 1, dump);
  CUdeviceptr on_device;
  CUmodule module;
  CUfunction kernel;
  CHECK(cuMemAlloc(&on_device, sizeof memory));
  CHECK(cuMemcpyHtoD(on_device, &memory, sizeof memory));
  CHECK(cuModuleLoadData(&module, ptx_of(c).c_str()));
  CHECK(cuModuleGetFunction(&kernel, module, "multiply"));
  uint64_t a = c.descriptor_a, b = c.descriptor_b + HALF_OF_SHARED / 16;
  unsigned accumulates = c.accumulates;
  void* arguments[] = {&on_device, &a, &b, &accumulates};
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, sizeof memory.shared, nullptr, arguments, nullptr));
  CHECK(cuMemcpyDtoH(&memory, on_device, sizeof memory));
  CHECK(cuModuleUnload(module));
  CHECK(cuMemFree(on_device));
  if (dump) fwrite(memory.d, sizeof memory.d[0], c.registers(), dump);
  printf("%s %lx %lx%s p=%d data %d: %08x\n", c.opcode().c_str() + 15, c.a_in_registers ? 0 : a, b,
         c.last_operands().c_str(), c.accumulates, c.data, hash(memory.d, c.registers() * sizeof memory.d[0]));
}

uint64_t descriptor(uint64_t start, uint64_t leading, uint64_t stride, uint64_t base_offset, uint64_t swizzle) {
  return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base_offset << 49 | swizzle << 62;
}

// The widest matrix stays inside its half of shared memory, since groups of rows may overlap.
uint64_t random_descriptor(Random& random, bool aligned) {
  const int start = aligned ? 1024 * random.between(0, 2) : 16 * random.between(0, 127);
  const int leading = random.pick({128, 256, 512}), stride = random.pick({128, 256, 512});
  const int base_offset = aligned || random.one_in(2) ? 0 : random.between(0, 7);
  return descriptor(start, leading, stride, base_offset, random.between(0, 3));
}

std::vector<Case> every_type() {
  std::vector<Case> cases = {{F32, F16, F16}, {F16, F16, F16}, {F32, BF16, BF16}, {F32, TF32, TF32}};
  for (int i = 0; i < 8; ++i) cases.push_back({i & 4 ? F16 : F32, i & 2 ? E5M2 : E4M3, i & 1 ? E5M2 : E4M3});
  for (int i = 0; i < 8; ++i) {
    cases.push_back({S32, i & 2 ? U8 : S8, i & 1 ? U8 : S8});
    cases.back().satfinite = i & 4;
  }
  for (Case c : std::vector(cases)) c.sparse = true, cases.push_back(c);
  cases.push_back({S32, B1, B1});
  return cases;
}

void vary(Case& c, Random& random, int n, bool aligned) {
  c.n = c.a.exponent_bits == 0 && n > 24 ? n / 16 * 16 : n;
  c.a_in_registers = random.one_in(2);
  c.accumulates = !random.one_in(4);
  c.selector = c.a.width >= 16 ? random.between(0, 1) : 0;
  c.scale_a = random.pick({1, -1}), c.scale_b = random.pick({1, -1});
  c.transpose_a = random.between(0, 1), c.transpose_b = random.between(0, 1);
  c.descriptor_a = random_descriptor(random, aligned), c.descriptor_b = random_descriptor(random, aligned);
}

int main(int argc, char** argv) {
  const string section = argv[1];
  dump = argc > 2 ? fopen(argv[2], "wb") : nullptr;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  Random random{hash(section.data(), section.size())};
  const std::vector<Case> types = every_type();

  if (section == "sums") {
    for (Case c : types) {
      c.descriptor_a = c.descriptor_b = descriptor(0, 128, 512, 0, 0);
      for (c.data = 0; c.data < kKindsOfData; ++c.data) {
        if (c.a.exponent_bits != 0 || c.data == kHuge) run(c, random);
      }
    }
  }
  for (int i = 0; section == "shapes" && i < 4 * int(types.size()); ++i) {
    Case c = types[i % types.size()];
    vary(c, random, 8 + i % 32 * 8, true);
    c.data = random.pick({kNear, kSpread, kSpecial});
    run(c, random);
  }
  for (int i = 0; section == "layouts" && i < 96; ++i) {
    Case c{F16, F16, F16, bool(i & 8), true};
    c.n = 80, c.accumulates = false, c.transpose_b = i >> 2 & 1, c.data = kAddresses;
    c.descriptor_b = i < 16 ? descriptor(0, 3072, 1024, 0, i % 4) : random_descriptor(random, false);
    run(c, random);
  }
  for (int i = 0; section == "offsets" && i < 2 * int(types.size()); ++i) {
    Case c = types[i % types.size()];
    vary(c, random, 8 * random.between(1, 10), false);
    run(c, random);
  }
  if (dump) fclose(dump);
  CHECK(cuDevicePrimaryCtxRelease(0));
}
