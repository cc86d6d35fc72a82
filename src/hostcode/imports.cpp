#include "hostcode/imports.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace margay::hostcode {
namespace {

constexpr std::uintptr_t kPageMask = ~std::uintptr_t{4095};

class ImportingFile {
 public:
  explicit ImportingFile(const dl_phdr_info& file)
      : base_(file.dlpi_addr), segments_(file.dlpi_phdr, file.dlpi_phnum) {}

  bool holds(const void* address) const {
    return std::ranges::any_of(segments_, [&](const Elf64_Phdr& each) {
      return each.p_type == PT_LOAD && reinterpret_cast<std::uintptr_t>(address) - base_ - each.p_vaddr < each.p_memsz;
    });
  }

  bool replace(std::span<const Replacement> replacements) const {
    const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* const names = table<char>(DT_STRTAB);
    bool all_written = true;
    for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& each : std::span(table<Elf64_Rela>(start), value_of(size) / sizeof(Elf64_Rela))) {
        const auto type = ELF64_R_TYPE(each.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(each.r_info)];
        const auto found =
            std::ranges::find(replacements, std::string_view(names + symbol.st_name), &Replacement::name);
        if (found == replacements.end()) continue;
        // An import with a value lends its stub as the function's address, so the replacement would call itself.
        const bool is_import = symbol.st_shndx == SHN_UNDEF;
        if (is_import ? symbol.st_value != 0 : !found->in_its_own_file) continue;
        all_written &= write(base_ + each.r_offset, found->function);
      }
    }
    return all_written;
  }

 private:
  const Elf64_Phdr* segment(std::uint32_t type) const {
    const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
    return found != segments_.end() ? &*found : nullptr;
  }

  std::uintptr_t value_of(Elf64_Sxword tag) const {
    const Elf64_Phdr* const dynamic = segment(PT_DYNAMIC);
    if (dynamic == nullptr) return 0;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + dynamic->p_vaddr); entry->d_tag != DT_NULL;
         ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The loader has added the base already, unless the file's dynamic section is read-only.
  template <class T>
  const T* table(Elf64_Sxword tag) const {
    const std::uintptr_t address = value_of(tag);
    return reinterpret_cast<const T*>(address < base_ ? base_ + address : address);
  }

  bool write(std::uintptr_t address, void* function) const {
    const std::atomic_ref slot(*reinterpret_cast<void**>(address));
    if (slot == function) return true;
    // Until it is relocated, a slot holds nothing or an offset in the file.
    if (base_ != 0 && (slot == nullptr || holds(static_cast<const char*>(slot.load()) + base_))) return false;
    // The page stays writable, since the loader may not have finished with it.
    const Elf64_Phdr* const sealed = segment(PT_GNU_RELRO);
    const bool is_sealed = sealed != nullptr && address >= base_ + sealed->p_vaddr &&
                           address < ((base_ + sealed->p_vaddr + sealed->p_memsz) & kPageMask);
    void* const page = reinterpret_cast<void*>(address & kPageMask);
    if (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
    slot = function;
    return true;
  }

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace

bool replace_imports(std::span<const Replacement> replacements) {
  struct Job {
    std::span<const Replacement> replacements;
    bool all_written = true;
  } job = {replacements};
  const auto visit = [](dl_phdr_info* loaded, std::size_t, void* argument) {
    Job& given = *static_cast<Job*>(argument);
    const ImportingFile file(*loaded);
    if (!file.holds(reinterpret_cast<const void*>(&replace_imports)))
      given.all_written &= file.replace(given.replacements);
    return 0;
  };
  dl_iterate_phdr(visit, &job);
  return job.all_written;
}

unsigned long long files_ever_loaded() {
  unsigned long long count = 0;
  const auto read = [](dl_phdr_info* loaded, std::size_t, void* argument) {
    *static_cast<unsigned long long*>(argument) = loaded->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

}  // namespace margay::hostcode
