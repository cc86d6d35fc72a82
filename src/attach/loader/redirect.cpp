#include "attach/loader/redirect.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>
#include <vector>

#include "attach/loader/first_call.h"
#include "attach/loader/without_core.h"
#include "attach/slot.h"
#include "base/address.h"

namespace margay::attach {
namespace {

constexpr std::size_t kPageSize = 4096;
constexpr std::size_t kFunctionAlignment = 16;

// r11 carries no argument, and need not be saved.
struct [[gnu::packed]] Jump {
  std::uint8_t load_r11[2] = {0x49, 0xbb};  // movabs $slot, %r11
  const Slot* slot = nullptr;
  std::uint8_t jump[3] = {0x41, 0xff, 0x23};  // jmp *(%r11)
};

void protect(const LoadedFile& file, std::uintptr_t start, std::size_t size, int protection) {
  const std::uintptr_t page = start / kPageSize * kPageSize;
  if (mprotect(reinterpret_cast<void*>(page), start + size - page, protection) == 0) return;
  give_up("cannot redirect the CUDA calls of " + file.path + ": " + std::strerror(errno) +
          ". A security policy (SELinux, or systemd's MemoryDenyWriteExecute) may forbid changing code");
}

// Makes the segment that holds an address of the file writable for a while.
class Unprotected {
 public:
  Unprotected(const LoadedFile& file, std::uint64_t address) : file_(file) {
    for (const Elf64_Phdr& segment : file.elf.segments()) {
      if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz) segment_ = segment;
    }
    set(PROT_READ | PROT_WRITE);
  }
  Unprotected(const Unprotected&) = delete;
  Unprotected& operator=(const Unprotected&) = delete;
  ~Unprotected() {
    set(PROT_READ | ((segment_.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
        ((segment_.p_flags & PF_X) != 0 ? PROT_EXEC : 0));
  }

  template <class T>
  void write(std::uint64_t address, const T& value) const {
    if (!image::slice(bytes(), address - segment_.p_vaddr, sizeof value)) {
      give_up("the symbol table of " + file_.path + " does not match its code. Build it again");
    }
    std::memcpy(reinterpret_cast<void*>(file_.base + address), &value, sizeof value);
  }

 private:
  image::Bytes bytes() const { return {reinterpret_cast<char*>(file_.base + segment_.p_vaddr), segment_.p_memsz}; }
  void set(int protection) const { protect(file_, file_.base + segment_.p_vaddr, segment_.p_memsz, protection); }

  const LoadedFile& file_;
  Elf64_Phdr segment_ = {};
};

struct Function {
  std::size_t index;  // in its symbol table
  image::Symbol symbol;
};

std::vector<Function> functions_in(const image::SymbolTable& symbols,
                                   const std::function<bool(std::string_view)>& chosen) {
  std::vector<Function> functions;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const image::Symbol symbol = symbols[i];
    if (symbol.defined() && symbol.is_function() && chosen(symbol.name)) functions.push_back({i, symbol});
  }
  return functions;
}

// Slots are never freed: code may jump through them until the process ends.
std::span<Slot> make_slots(const LoadedFile& file, Api api, const std::vector<Function>& functions) {
  const std::span slots(new Slot[functions.size()], functions.size());
  const char* object = strdup(file.path.c_str());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const std::string_view name = functions[i].symbol.name;
    const char* known = public_name(api, name);
    slots[i] = {.target = reinterpret_cast<void*>(&margay_first_call),
                .api = api,
                .name = known != nullptr ? known : strndup(name.data(), name.size()),
                .object = object,
                .family = slots.data(),
                .family_size = slots.size()};
  }
  return slots;
}

}  // namespace

void overwrite_entries(const LoadedFile& file, const image::SymbolTable& symbols, Api api) {
  const auto functions = functions_in(
      symbols, [&](std::string_view name) { return api == Api::kLibrary || public_name(api, name) != nullptr; });
  if (functions.empty()) return;
  const std::span<Slot> slots = make_slots(file, api, functions);
  const Unprotected code(file, functions.front().symbol.entry.st_value);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    // A few functions are shorter than the jump, but padding follows them.
    const Elf64_Sym& entry = functions[i].symbol.entry;
    if (round_up(entry.st_value + entry.st_size, kFunctionAlignment) - entry.st_value < sizeof(Jump)) {
      give_up(std::string(slots[i].name) + " in " + file.path + " is too short to redirect. Link with -cudart shared");
    }
    code.write(entry.st_value, Jump{.slot = &slots[i]});
  }
}

void replace_exports(const LoadedFile& file, Api api, const std::function<bool(std::string_view)>& chosen) {
  const image::SymbolTable symbols = file.elf.dynamic_symbols();
  const auto functions = functions_in(symbols, chosen);
  if (functions.empty()) return;
  const std::span<Slot> slots = make_slots(file, api, functions);

  const std::size_t size = slots.size() * sizeof(Jump);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) give_up("there is no memory left to redirect the calls of " + file.path);
  auto* const jumps = static_cast<Jump*>(memory);

  const Unprotected table(file, symbols.address);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Elf64_Sym entry = functions[i].symbol.entry;
    slots[i].original = reinterpret_cast<void*>(file.base + entry.st_value);
    jumps[i] = Jump{.slot = &slots[i]};
    entry.st_value = reinterpret_cast<std::uintptr_t>(&jumps[i]) - file.base;
    table.write(symbols.address + (functions[i].index * sizeof entry), entry);
  }
  protect(file, reinterpret_cast<std::uintptr_t>(memory), size, PROT_READ | PROT_EXEC);
}

}  // namespace margay::attach
