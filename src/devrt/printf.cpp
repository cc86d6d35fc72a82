// printf and assert. Each conversion is parsed here and handed to the C library alone, with an argument of the right
// type, so that no guest format can reach the host's memory.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdio>

#include "base/diagnostics.h"
#include "devrt/calls.h"

namespace margay::devrt {
namespace {

// Of a width or a precision, which bounds what one conversion can print.
constexpr long kWidestField = 1 << 16;

class Formatter {
 public:
  Formatter(const Thread& thread, std::string_view format, std::uint64_t arguments)
      : thread_(thread), rest_(format), next_argument_(arguments) {}

  std::string format() {
    // The program may have chosen a locale with a decimal comma.
    static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
    const locale_t previous = uselocale(kPlain);
    while (!rest_.empty()) {
      text_ += take(rest_.find('%'));
      if (!rest_.empty()) convert();
    }
    uselocale(previous);
    return std::move(text_);
  }

  int arguments_used() const { return arguments_used_; }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_any_of(std::string_view letters) { return take(rest_.find_first_not_of(letters)); }

  template <class T>
  T next() {
    next_argument_ = round_up(next_argument_, sizeof(T)) + sizeof(T);
    ++arguments_used_;
    return thread_.read<T>(next_argument_ - sizeof(T));
  }

  std::optional<long> take_field() {
    if (rest_.starts_with('*')) {
      take(1);
      return std::clamp<long>(next<std::int32_t>(), -kWidestField, kWidestField);
    }
    std::optional<long> value;
    for (const char digit : take_any_of("0123456789"))
      value = std::min((value.value_or(0) * 10) + (digit - '0'), kWidestField);
    return value;
  }

  template <class T>
  void print(const std::string& specification, T value) {
    std::string converted(std::snprintf(nullptr, 0, specification.c_str(), value), '\0');
    (void)std::snprintf(converted.data(), converted.size() + 1, specification.c_str(), value);
    text_ += converted;
  }

  void convert() {
    const char* const start = take(1).data();
    std::string specification = "%" + std::string(take_any_of("-+ #0"));
    if (const std::optional<long> width = take_field()) specification += std::to_string(*width);
    if (rest_.starts_with('.')) {
      take(1);
      if (const long precision = take_field().value_or(0); precision >= 0)
        specification += "." + std::to_string(precision);
    }
    const std::string length(take_any_of("hlLjzt"));
    const std::string conversion(take(1));
    const auto among = [&](std::string_view letters) {
      return !conversion.empty() && letters.find(conversion) != std::string_view::npos;
    };

    if (among("diouxX") && !length.empty() && length[0] != 'h') {
      print(specification + "ll" + conversion, next<long long>());
    } else if (among("diouxX")) {
      print(specification + (length == "h" || length == "hh" ? length : "") + conversion, next<int>());
    } else if (among("c")) {
      print(specification + conversion, next<int>());
    } else if (among("eEfFgGaA")) {
      print(specification + conversion, next<double>());
    } else if (among("p")) {
      print(specification + conversion, next<Address>().as_pointer());
    } else if (among("s")) {
      const auto address = next<std::uint64_t>();
      print(specification + conversion, address != 0 ? thread_.read_string(address).c_str() : "(null)");
    } else {
      text_ += among("%") ? "%" : std::string_view(start, rest_.data());
    }
  }

  const Thread& thread_;
  std::string_view rest_;
  std::uint64_t next_argument_;
  int arguments_used_ = 0;
  std::string text_;
};

void device_printf(const Thread& thread) {
  const auto format_address = thread.argument<std::uint64_t>(0);
  if (format_address == 0) {
    thread.set_result(-1);
    return;
  }
  const std::string format = thread.read_string(format_address);
  Formatter formatter(thread, format, thread.argument<std::uint64_t>(1));
  std::string text = formatter.format();
  if (thread.failed()) return;
  sched::Gpu& gpu = grid_of(thread).gpu();
  gpu.printf_buffer.append(std::move(text), gpu.limits.printf_fifo_size);
  thread.set_result(formatter.arguments_used());
}

// Every lane that fails prints its line, in the GPU's words, before the first stops the kernel.
void assert_fail(exec::BuiltinCall& call) {
  exec::Warp& warp = call.warp();
  std::vector<exec::Fault> faults;
  call.for_each_thread([&](const Thread& thread) {
    const auto text = [&](unsigned index) { return thread.read_string(thread.argument<std::uint64_t>(index)); };
    const Dim3 block = warp.block().index();
    const Dim3 index = warp.thread_index(thread.lane());
    write_to_stderr(fmt::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n", text(1),
                                thread.argument<std::uint32_t>(2), text(3), block.x, block.y, block.z, index.x, index.y,
                                index.z, text(0)));
    faults.push_back({exec::FaultKind::kAssertion, Status::kAssert, &thread.instruction(), thread.lane(),
                      fmt::format("the assertion `{}` failed", text(0))});
  });
  for (const exec::Fault& fault : faults) warp.raise(fault);
}

constexpr auto kPrintfBuiltins = std::to_array<exec::Builtin>({
    {"vprintf", exec::per_thread<device_printf>},
    {"__assertfail", assert_fail},
});

}  // namespace

std::span<const exec::Builtin> printf_builtins() {
  return kPrintfBuiltins;
}

}  // namespace margay::devrt
