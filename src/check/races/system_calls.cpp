#include "check/races/system_calls.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <span>
#include <string_view>

#include "memory/storage.h"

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

// The imports of one loaded file.
class Imports {
 public:
  explicit Imports(const dl_phdr_info& file) : base_(file.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
      const Word start = base_ + segment.p_vaddr;
      size_ = std::max(size_, segment.p_vaddr + segment.p_memsz);
      if (segment.p_type == PT_GNU_RELRO) read_only_ = {page_start(start), page_start(start + segment.p_memsz)};
      if (segment.p_type == PT_LOAD && Address::of(&the_lender).value() - start < segment.p_memsz) is_margay_ = true;
      if (segment.p_type != PT_DYNAMIC) continue;
      for (const auto* entry = pointer_at<const Elf64_Dyn>(start); entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag >= 0 && entry->d_tag < DT_NUM) dynamic_[entry->d_tag] = entry->d_un.d_val;
      }
    }
  }

  // False if another thread is still loading the file.
  bool redirect() const { return is_margay_ || (redirect(DT_JMPREL, DT_PLTRELSZ) && redirect(DT_RELA, DT_RELASZ)); }

 private:
  static Word page_start(Word address) { return address / memory::kPageBytes * memory::kPageBytes; }

  // The loader makes these addresses absolute where it can write to the dynamic section.
  template <class T>
  const T* table(int tag) const {
    return pointer_at<const T>(dynamic_[tag] < base_ ? base_ + dynamic_[tag] : dynamic_[tag]);
  }

  bool redirect(int table_tag, int size_tag) const {
    for (const Elf64_Rela& each : std::span(table<Elf64_Rela>(table_tag), dynamic_[size_tag] / sizeof(Elf64_Rela))) {
      const Word type = ELF64_R_TYPE(each.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(each.r_info)];
      // An import with a value lends its stub as the function's address, so the wrapper would call itself.
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_value != 0) continue;
      const std::string_view name = table<char>(DT_STRTAB) + symbol.st_name;
      const std::size_t number = std::ranges::find(kIoFunctions, name, &IoFunction::name) - kIoFunctions.begin();
      if (number == kIoFunctions.size() || originals[number] == nullptr) continue;
      // Until it is relocated, a slot holds nothing or an offset in the file.
      if (*pointer_at<Word>(base_ + each.r_offset) < size_ && base_ != 0) return false;
      write(base_ + each.r_offset, kWrappers[number]);
    }
    return true;
  }

  // The page stays writable, since the loader may not have finished with it.
  void write(Word slot, AnyFunction wrapper) const {
    if (*pointer_at<AnyFunction>(slot) == wrapper) return;
    const bool is_read_only = read_only_.first <= slot && slot < read_only_.second;
    if (!is_read_only || mprotect(pointer_at<void>(page_start(slot)), memory::kPageBytes, PROT_READ | PROT_WRITE) == 0)
      *pointer_at<AnyFunction>(slot) = wrapper;
  }

  Word base_;
  Word size_ = 0;
  std::array<Word, DT_NUM> dynamic_{};
  std::pair<Word, Word> read_only_;
  bool is_margay_ = false;
};

}  // namespace

SystemCalls::SystemCalls(BufferLender& lender) {
  the_lender = &lender;
  for (std::size_t number = 0; number < kIoFunctions.size(); ++number)
    originals[number] = reinterpret_cast<AnyFunction>(dlsym(RTLD_DEFAULT, kIoFunctions[number].name));
}

void SystemCalls::redirect() {
  struct Files {
    Word seen;
    Word loaded = 0;
    bool all_done = true;
  };
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
    Files& files = *static_cast<Files*>(data);
    files.loaded = file->dlpi_adds;
    if (files.loaded == files.seen) return 1;
    files.all_done = Imports(*file).redirect() && files.all_done;
    return 0;
  };
  Files files{files_seen_};
  dl_iterate_phdr(visit, &files);
  if (files.all_done) files_seen_ = files.loaded;
}

}  // namespace margay::check::races
