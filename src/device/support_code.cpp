#include "device/support_code.h"

#include <algorithm>

#include "ptx/parser.h"

namespace margay::device {
namespace {

static_assert(sizeof(MultiGridWorkspace) == 24);

// The handle of scope 1, this grid, is 1. That of several grids is the address of the grid's workspace. The barrier is
// grid.sync()'s, over the blocks of all the grids in the scope.
constexpr const char* kMultiGrid = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .func (.param .b64 result) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 %scope, %high, %low, %size;
  .reg .b64 %workspace;
  .reg .pred %none, %one_grid;
  ld.param.b32 %scope, [scope];
  setp.eq.u32 %one_grid, %scope, 1;
  mov.u64 %workspace, 1;
  @%one_grid bra done;
  mov.u32 %high, %envreg1;
  mov.u32 %low, %envreg2;
  mov.b64 %workspace, {%low, %high};
  setp.eq.u64 %none, %workspace, 0;
  @%none bra done;
  ld.u32 %size, [%workspace];
  setp.ne.u32 %none, %size, 24;
  @%none mov.u64 %workspace, 0;
done:
  st.param.b64 [result], %workspace;
  ret;
}

.visible .func (.param .b32 result) cudaCGGetSize(.param .b64 threads_out, .param .b64 grids_out, .param .b64 handle) {
  POSITION
  .reg .b64 %out;
  .reg .pred %wanted;
  mul.lo.u32 %threads, %threads, %blocks;
  mul.lo.u32 %threads, %threads, %grids;
  ld.param.b64 %out, [threads_out];
  setp.ne.u64 %wanted, %out, 0;
  @%wanted st.u32 [%out], %threads;
  ld.param.b64 %out, [grids_out];
  setp.ne.u64 %wanted, %out, 0;
  @%wanted st.u32 [%out], %grids;
  st.param.b32 [result], 0;
  ret;
}

.visible .func (.param .b32 result) cudaCGGetRank(.param .b64 thread_out, .param .b64 grid_out, .param .b64 handle) {
  POSITION
  .reg .b64 %out;
  .reg .pred %wanted;
  mad.lo.u32 %block, %grid, %blocks, %block;
  mad.lo.u32 %thread, %block, %threads, %thread;
  ld.param.b64 %out, [thread_out];
  setp.ne.u64 %wanted, %out, 0;
  @%wanted st.u32 [%out], %thread;
  ld.param.b64 %out, [grid_out];
  setp.ne.u64 %wanted, %out, 0;
  @%wanted st.u32 [%out], %grid;
  st.param.b32 [result], 0;
  ret;
}

.visible .func (.param .b32 result) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  POSITION
  .reg .b32 %addend, %before, %now, %high, %low;
  .reg .b64 %barrier;
  .reg .pred %follower, %first, %waiting, %none;
  mov.u32 %high, %envreg1;
  mov.u32 %low, %envreg2;
  mov.b64 %barrier, {%low, %high};
  setp.eq.u64 %none, %barrier, 0;
  @%none trap;
  add.u64 %barrier, %barrier, 4;
  barrier.sync 0;
  setp.ne.u32 %follower, %thread, 0;
  @%follower bra met;
  mad.lo.u32 %block, %grid, %blocks, %block;
  setp.eq.u32 %first, %block, 0;
  mul.lo.u32 %blocks, %blocks, %grids;
  sub.u32 %addend, 0x80000001, %blocks;
  selp.u32 %addend, %addend, 1, %first;
  @!%one_grid ld.u64 %barrier, [%workspace + 8];
  atom.add.release.sys.u32 %before, [%barrier], %addend;
spin:
  ld.acquire.sys.u32 %now, [%barrier];
  xor.b32 %now, %now, %before;
  setp.ge.s32 %waiting, %now, 0;
  @%waiting bra spin;
met:
  barrier.sync 0;
  st.param.b32 [result], 0;
  ret;
}
)";

// What stands for POSITION above: the ranks %thread, %block and %grid, among %threads, %blocks and %grids.
constexpr std::string_view kPosition = R"(
  .reg .b32 %thread, %threads, %block, %blocks, %grid, %grids;
  .reg .b64 %workspace;
  .reg .pred %valid, %one_grid;
  mad.lo.u32 %thread, %tid.z, %ntid.y, %tid.y;
  mad.lo.u32 %thread, %thread, %ntid.x, %tid.x;
  mul.lo.u32 %threads, %ntid.x, %ntid.y;
  mul.lo.u32 %threads, %threads, %ntid.z;
  mad.lo.u32 %block, %ctaid.z, %nctaid.y, %ctaid.y;
  mad.lo.u32 %block, %block, %nctaid.x, %ctaid.x;
  mul.lo.u32 %blocks, %nctaid.x, %nctaid.y;
  mul.lo.u32 %blocks, %blocks, %nctaid.z;
  mov.u32 %grid, 0;
  ld.param.b64 %workspace, [handle];
  setp.eq.u64 %one_grid, %workspace, 1;
  selp.u32 %grids, 1, 0, %one_grid;
  setp.gt.u64 %valid, %workspace, 1;
  @%valid ld.u32 %grid, [%workspace + 16];
  @%valid ld.u32 %grids, [%workspace + 20];
)";

// A 32-bit wait extends its values' signs, so that one set of comparisons serves both widths.
constexpr const char* kStreamMemoryOperations = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry stream_write(.param .b64 address, .param .b64 value, .param .b64 bytes) {
  .reg .b64 %address, %value, %bytes;
  .reg .b32 %word;
  .reg .pred %wide;
  ld.param.b64 %address, [address];
  ld.param.b64 %value, [value];
  ld.param.b64 %bytes, [bytes];
  setp.eq.u64 %wide, %bytes, 8;
  cvt.u32.u64 %word, %value;
  @%wide st.release.sys.u64 [%address], %value;
  @!%wide st.release.sys.u32 [%address], %word;
  ret;
}

.visible .entry stream_wait(.param .b64 address, .param .b64 value, .param .b64 bytes, .param .b64 test) {
  .reg .b64 %address, %value, %bytes, %test, %now, %result;
  .reg .b32 %word;
  .reg .pred %wide, %is_geq, %is_eq, %is_and, %is_nor, %done;
  ld.param.b64 %address, [address];
  ld.param.b64 %value, [value];
  ld.param.b64 %bytes, [bytes];
  ld.param.b64 %test, [test];
  setp.eq.u64 %wide, %bytes, 8;
  @!%wide cvt.s64.s32 %value, %value;
  setp.eq.u64 %is_geq, %test, 0;
  setp.eq.u64 %is_eq, %test, 1;
  setp.eq.u64 %is_and, %test, 2;
  setp.eq.u64 %is_nor, %test, 3;
spin:
  @%wide ld.acquire.sys.u64 %now, [%address];
  @!%wide ld.acquire.sys.u32 %word, [%address];
  @!%wide cvt.s64.s32 %now, %word;
  sub.s64 %result, %now, %value;
  @!%wide shl.b64 %result, %result, 32;
  setp.ge.and.s64 %done, %result, 0, %is_geq;
  @%is_eq setp.eq.s64 %done, %now, %value;
  and.b64 %result, %now, %value;
  @%is_and setp.ne.s64 %done, %result, 0;
  or.b64 %result, %now, %value;
  @%is_nor setp.ne.s64 %done, %result, -1;
  @!%done bra spin;
  ret;
}
)";

Library& stream_memory_operations() {
  static Library& library = create_library(Code{.units = {ptx::parse_module(kStreamMemoryOperations)}});
  return library;
}

}  // namespace

void link_multi_grid(Code& code) {
  const auto calls_it = [](const auto& unit) {
    return std::ranges::count(unit->functions, "cudaCGGetIntrinsicHandle", &ptx::Function::name) != 0;
  };
  if (std::ranges::none_of(code.units, calls_it)) return;
  constexpr std::string_view kPlaceholder = "POSITION";
  std::string text = kMultiGrid;
  for (std::size_t at = 0; (at = text.find(kPlaceholder, at)) != std::string::npos;)
    text.replace(at, kPlaceholder.size(), kPosition);
  code.units.push_back(ptx::parse_module(std::move(text)));
}

Kernel& stream_write_kernel() {
  return stream_memory_operations().kernel("stream_write");
}

Kernel& stream_wait_kernel() {
  return stream_memory_operations().kernel("stream_wait");
}

}  // namespace margay::device
