#include "check/races/system_calls.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <span>
#include <string_view>

#include "base/address.h"
#include "hostcode/imports.h"

namespace margay::check::races {
namespace {

BufferLender* the_lender = nullptr;

// Every argument of these functions is an integer or a pointer, and none has more than six.
using Word = std::uint64_t;
using Arguments = std::array<Word, 6>;
using AnyFunction = Word (*)(Word, Word, Word, Word, Word, Word);

enum class Layout : std::uint8_t {
  kBytes,         // read(fd, buffer, length)
  kItems,         // fread(buffer, size, count)
  kCheckedItems,  // __fread_chk(buffer, room, size, count)
  kVector,        // readv(fd, vector, count)
  kMessage,       // recvmsg(fd, message)
};

struct IoFunction {
  const char* name;
  Layout layout;
  bool fills_buffer;
};

constexpr auto kIoFunctions = std::to_array<IoFunction>({
    {"read", Layout::kBytes, true},
    {"pread", Layout::kBytes, true},
    {"pread64", Layout::kBytes, true},
    {"recv", Layout::kBytes, true},
    {"recvfrom", Layout::kBytes, true},
    {"__read_chk", Layout::kBytes, true},
    {"__pread_chk", Layout::kBytes, true},
    {"__pread64_chk", Layout::kBytes, true},
    {"__recv_chk", Layout::kBytes, true},
    {"write", Layout::kBytes, false},
    {"pwrite", Layout::kBytes, false},
    {"pwrite64", Layout::kBytes, false},
    {"send", Layout::kBytes, false},
    {"sendto", Layout::kBytes, false},
    {"fread", Layout::kItems, true},
    {"fread_unlocked", Layout::kItems, true},
    {"__fread_chk", Layout::kCheckedItems, true},
    {"fwrite", Layout::kItems, false},
    {"fwrite_unlocked", Layout::kItems, false},
    {"readv", Layout::kVector, true},
    {"preadv", Layout::kVector, true},
    {"preadv64", Layout::kVector, true},
    {"writev", Layout::kVector, false},
    {"pwritev", Layout::kVector, false},
    {"pwritev64", Layout::kVector, false},
    {"recvmsg", Layout::kMessage, true},
    {"sendmsg", Layout::kMessage, false},
});

// As the program would have found them, so that a sanitizer's own wrappers still run.
std::array<AnyFunction, kIoFunctions.size()> originals;

template <class T>
T* pointer_at(Word address) {
  return static_cast<T*>(Address(address).as_pointer());
}

// Lends each buffer in turn, makes the call inside all the loans, and returns how many bytes it moved.
template <class Call>
Word with_loans(std::span<const iovec> buffers, bool fills, Word skipped, const Call& call) {
  while (!buffers.empty() && !the_lender->begin_loan(Address::of(buffers[0].iov_base).value(), buffers[0].iov_len)) {
    skipped += buffers[0].iov_len;
    buffers = buffers.subspan(1);
  }
  if (buffers.empty()) return call();
  const iovec buffer = buffers[0];
  const Word moved = with_loans(buffers.subspan(1), fills, skipped + buffer.iov_len, call);
  const int saved_errno = errno;
  const Word used = std::min<Word>(buffer.iov_len, moved - std::min(moved, skipped));
  the_lender->end_loan(Address::of(buffer.iov_base).value(), buffer.iov_len, used, fills);
  errno = saved_errno;
  return moved;
}

Word call_with_loans(std::size_t number, const Arguments& arguments) {
  const IoFunction& function = kIoFunctions[number];
  iovec single{pointer_at<void>(arguments[1]), arguments[2]};
  std::span<const iovec> buffers(&single, 1);
  Word item_bytes = 1;
  if (function.layout == Layout::kItems || function.layout == Layout::kCheckedItems) {
    const std::size_t size_at = function.layout == Layout::kItems ? 1 : 2;
    item_bytes = arguments[size_at];
    single = {pointer_at<void>(arguments[0]), item_bytes * arguments[size_at + 1]};
  } else if (function.layout != Layout::kBytes && arguments[1] == 0) {
    buffers = {};
  } else if (function.layout == Layout::kVector) {
    buffers = {pointer_at<const iovec>(arguments[1]), static_cast<Word>(std::max(static_cast<int>(arguments[2]), 0))};
  } else if (function.layout == Layout::kMessage) {
    buffers = {pointer_at<const msghdr>(arguments[1])->msg_iov, pointer_at<const msghdr>(arguments[1])->msg_iovlen};
  }
  Word result = 0;
  with_loans(buffers, function.fills_buffer, 0, [&] {
    result = std::apply(originals[number], arguments);
    return static_cast<std::int64_t>(result) < 0 ? 0 : result * item_bytes;
  });
  return result;
}

template <std::size_t... Numbers>
constexpr std::array<AnyFunction, sizeof...(Numbers)> make_wrappers(std::index_sequence<Numbers...> /*numbers*/) {
  return {
      [](Word a, Word b, Word c, Word d, Word e, Word f) { return call_with_loans(Numbers, {a, b, c, d, e, f}); }...};
}
constexpr auto kWrappers = make_wrappers(std::make_index_sequence<kIoFunctions.size()>());

}  // namespace

SystemCalls::SystemCalls(BufferLender& lender) {
  the_lender = &lender;
  for (std::size_t number = 0; number < kIoFunctions.size(); ++number)
    originals[number] = reinterpret_cast<AnyFunction>(dlsym(RTLD_DEFAULT, kIoFunctions[number].name));
}

void SystemCalls::redirect() {
  const std::uint64_t loaded = hostcode::files_ever_loaded();
  if (loaded == files_seen_) return;
  std::vector<hostcode::Replacement> replacements;
  for (std::size_t number = 0; number < kIoFunctions.size(); ++number) {
    if (originals[number] == nullptr) continue;
    replacements.push_back({kIoFunctions[number].name, reinterpret_cast<void*>(kWrappers[number]), false});
  }
  if (replace_imports(replacements)) files_seen_ = loaded;
}

}  // namespace margay::check::races
