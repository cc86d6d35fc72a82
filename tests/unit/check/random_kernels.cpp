#include "check/random_kernels.h"

#include <fmt/core.h>

#include <initializer_list>

namespace margay::check::testing {
namespace {

constexpr unsigned kFlags = 2;
constexpr unsigned kLastBarrier = 15;
constexpr unsigned kMostLaunchesPerKernel = 2;

constexpr const char* kPreamble = R"(.version 8.0
.target sm_90
.address_size 64
.extern .func (.param .b64 r) __cudaCDP2GetParameterBufferV2(.param .b64 f, .param .align 4 .b8 g[12],
                                                             .param .align 4 .b8 b[12], .param .b32 s);
.extern .func (.param .b32 r) __cudaCDP2LaunchDeviceV2(.param .b64 p, .param .b64 s);
)";

class Writer {
 public:
  explicit Writer(std::mt19937_64& random) : random_(random) {}

  RandomKernels write() {
    for (unsigned kernel = 0; kernel < kKernels; ++kernel) {
      result_.shapes.push_back({one_of({1U, 2U, 2U, 3U, 5U}), one_of({1U, 4U, 40U, 64U, 96U})});
    }
    result_.ptx = kPreamble + fmt::format(".global .align 16 .b8 data[{}];\n.global .align 4 .b32 flags[{}];\n",
                                          kVariables * kVariableBytes, kFlags);
    for (unsigned kernel = kKernels; kernel-- > 0;) write_kernel(kernel);
    return result_;
  }

 private:
  unsigned below(unsigned bound) { return random_() % bound; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    result_.ptx += fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }

  void write_kernel(unsigned kernel) {
    kernel_ = kernel;
    shape_ = result_.shapes[kernel];
    next_barrier_ = 1;
    launches_ = 0;
    line(".visible .entry k{}() {{", kernel);
    line(".reg .b32 %t, %b, %l, %w, %x, %v, %sum; .reg .b64 %a, %y, %big; .reg .pred %p;");
    line(".shared .align 16 .b8 tile[{}];", kVariables * kVariableBytes);
    line("mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; and.b32 %l, %t, 31; shr.u32 %w, %t, 5;");
    line("mov.u32 %v, 1; mov.u64 %big, 1; mov.u32 %sum, 0;");
    for (unsigned steps = 4 + below(20); steps > 0; --steps) write_step();
    // Makes all that was loaded matter, though no sum is ever this.
    line("setp.eq.u32 %p, %sum, 0x7ffffffb; @%p trap; ret; }}");
  }

  void write_step() {
    switch (below(14)) {
      case 0:
        return line("bar.sync 0;");
      case 1:
        return sync_warp();
      case 2:
        return named_barrier();
      case 3:
        choose_threads();
        return fence();
      case 4:
        choose_threads();
        return below(2) == 0 ? raise_flag(below(kFlags)) : read_flag(below(kFlags));
      case 5:
        return launch();
      case 6:
        return exit_some();
      case 7:
      case 8:
        return hand_over();
      case 9:
        variable_ = below(kVariables);
        shared_ = below(3) == 0;
        [[fallthrough]];
      default:
        choose_threads();
        return access();
    }
  }

  // Few threads matter, so that the same ones meet again.
  unsigned some_thread() { return one_of({0U, 0U, 1U, 3U, 33U, 65U}) % shape_.threads; }

  void choose_thread(unsigned block, unsigned thread) {
    line("setp.eq.u32 %p, %t, {}; setp.eq.and.u32 %p, %b, {}, %p;", thread, block);
  }

  void choose_threads() {
    switch (below(6)) {
      case 0:
        line("setp.eq.u32 %p, %t, %t;");
        break;
      case 1:
        line("setp.lt.u32 %p, %t, {};", 1 + below(shape_.threads));
        break;
      case 2:
        line("and.b32 %x, %t, 1; setp.eq.u32 %p, %x, {};", below(2));
        break;
      default:
        line("setp.eq.u32 %p, %t, {};", some_thread());
    }
    if (below(4) != 0) line("setp.eq.and.u32 %p, %b, {}, %p;", below(shape_.blocks));
  }

  void access() {
    const unsigned kind = below(8);
    const bool atomic = kind >= 6;
    const unsigned width = atomic ? 4 : one_of({1U, 2U, 4U, 4U, 4U, 8U});
    const unsigned step = one_of({0U, 1U, 1U, 1U, 2U, 3U, 5U});
    const unsigned block_step = one_of({0U, 0U, 1U, 32U});
    line("mul.lo.u32 %x, %t, {}; mad.lo.u32 %x, %b, {}, %x; add.u32 %x, %x, {};", step, block_step, below(2));
    line("rem.u32 %x, %x, {}; mad.lo.u32 %x, %x, {}, {};", kVariableBytes / width, width, variable_ * kVariableBytes);
    line("cvt.u64.u32 %y, %x; mov.u64 %a, {}; add.u64 %a, %a, %y;", shared_ ? "tile" : "data");
    const char* const space = shared_ ? "shared" : "global";
    const char* const value = width == 8 ? "%big" : "%v";
    if (atomic) {
      line("@%p red.relaxed.{}.{}.add.u32 [%a], 1;", some_scope(), space);
    } else if (kind >= 4) {
      line("@%p st.{}.u{} [%a], {};", space, width * 8, value);
    } else {
      line("@%p ld.{}.u{} {}, [%a];", space, width * 8, value);
      line("cvt.u32.u64 %x, %big; xor.b32 %x, %x, %v; add.u32 %sum, %sum, %x;");
    }
  }

  const char* some_scope() { return one_of({"cta", "gpu", "gpu", "sys"}); }

  void fence() { line("@%p fence.acq_rel.{};", some_scope()); }

  void atomic_on_flag(const char* order, unsigned flag) {
    line("@%p atom.{}.{}.global.add.u32 %v, [flags+{}], 1; add.u32 %sum, %sum, %v;", order, some_scope(), flag * 4);
  }

  void raise_flag(unsigned flag) {
    if (below(2) == 0) return atomic_on_flag(one_of({"relaxed", "release", "acq_rel"}), flag);
    const char* const order = one_of({"relaxed", "release"});
    line("@%p st.{}.{}.global.u32 [flags+{}], %sum;", order, some_scope(), flag * 4);
  }

  void read_flag(unsigned flag) {
    if (below(2) == 0) return atomic_on_flag(one_of({"relaxed", "acquire"}), flag);
    const char* const order = one_of({"relaxed", "acquire"});
    line("@%p ld.{}.{}.global.u32 %v, [flags+{}];", order, some_scope(), flag * 4);
  }

  // Message passing, with any piece perhaps missing. Nobody waits, so the schedule decides whether the flag is seen.
  void hand_over() {
    const unsigned flag = below(kFlags);
    variable_ = below(kVariables);
    shared_ = below(5) == 0;
    const auto touch = [&] {
      line("@%p st.{}.u32 [{}+{}], %v;", shared_ ? "shared" : "global", shared_ ? "tile" : "data",
           variable_ * kVariableBytes);
    };
    const auto perhaps_pass_on = [&](unsigned block) {
      if (below(3) != 0) return;
      below(2) == 0 ? line("bar.sync 0;") : sync_warp();
      choose_thread(block, some_thread());
    };
    const unsigned sender = below(shape_.blocks);
    choose_thread(sender, some_thread());
    touch();
    perhaps_pass_on(sender);
    if (below(5) != 0) fence();
    perhaps_pass_on(sender);
    raise_flag(flag);
    const unsigned receiver = below(shape_.blocks);
    choose_thread(receiver, some_thread());
    read_flag(flag);
    perhaps_pass_on(receiver);
    if (below(5) != 0) fence();
    perhaps_pass_on(receiver);
    touch();
  }

  void sync_warp() {
    const unsigned mask = one_of({0xffffffffU, 0xffffffffU, 0x3U, 0xaU, 0x9U, 0xffffU});
    line("shr.u32 %x, {}, %l; and.b32 %x, %x, 1; setp.eq.u32 %p, %x, 1; @%p bar.warp.sync {};", mask, mask);
  }

  void named_barrier() {
    const unsigned warps = (shape_.threads + 31) / 32;
    if (warps < 2 || next_barrier_ > kLastBarrier) return;
    const unsigned first = below(warps);
    const unsigned second = (first + 1 + below(warps - 1)) % warps;
    line("setp.eq.u32 %p, %w, {}; @%p barrier.{} {}, 64;", first, one_of({"arrive", "sync"}), next_barrier_);
    line("setp.eq.u32 %p, %w, {}; @%p barrier.sync {}, 64;", second, next_barrier_++);
  }

  void exit_some() {
    if (below(3) != 0) return;
    if (below(2) == 0) return line("setp.eq.u32 %p, %l, {}; @%p exit;", one_of({1U, 3U}));
    line("setp.eq.u32 %p, %w, 1; @%p exit;");
    next_barrier_ = kLastBarrier + 1;
  }

  void launch() {
    if (kernel_ + 1 == kKernels || launches_++ >= kMostLaunchesPerKernel) return;
    const unsigned child = kernel_ + 1 + below(kKernels - kernel_ - 1);
    const unsigned block = below(shape_.blocks);
    choose_thread(block, some_thread());
    line("@!%p bra skip{}; {{", launches_);
    line(".param .b64 f; .param .align 4 .b8 g[12]; .param .align 4 .b8 b[12]; .param .b32 s;");
    line(".param .b64 buffer; .param .b64 p; .param .b64 stream; .param .b32 status;");
    line("mov.u64 %a, k{}; st.param.b64 [f], %a; st.param.b32 [s], 0;", child);
    line("st.param.b32 [g], {}; st.param.b32 [g+4], 1; st.param.b32 [g+8], 1;", result_.shapes[child].blocks);
    line("st.param.b32 [b], {}; st.param.b32 [b+4], 1; st.param.b32 [b+8], 1;", result_.shapes[child].threads);
    line("call (buffer), __cudaCDP2GetParameterBufferV2, (f, g, b, s);");
    // The block's stream, a tail launch, or fire and forget.
    line("ld.param.b64 %a, [buffer]; st.param.b64 [p], %a; st.param.b64 [stream], {};", one_of({0, 0, 3, 3, 4}));
    line("call (status), __cudaCDP2LaunchDeviceV2, (p, stream);");
    line("}} skip{}:", launches_);
  }

  std::mt19937_64& random_;
  RandomKernels result_;
  unsigned kernel_ = 0;
  RandomKernels::Shape shape_{};
  unsigned next_barrier_ = 0;
  unsigned launches_ = 0;
  unsigned variable_ = 0;
  bool shared_ = false;
};

}  // namespace

RandomKernels make_random_kernels(std::mt19937_64& random) {
  return Writer(random).write();
}

}  // namespace margay::check::testing
