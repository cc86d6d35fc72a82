// The DWARF of this process, for the files of this folder.
#pragma once

#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>

namespace margay::hostcode {

// The entries of a DWARF tree that enclose something, innermost first.
class Scopes {
 public:
  Scopes(Dwarf_Die* unit, Dwarf_Addr address) {
    // The first call follows an inlined function to where it was declared; the second, to where it was called.
    Dwarf_Die* found = nullptr;
    if (dwarf_getscopes(unit, address, &found) <= 0) return;
    Dwarf_Die innermost = found[0];
    std::free(found);
    count_ = std::max(dwarf_getscopes_die(&innermost, &scopes_), 0);
  }
  Scopes(const Scopes&) = delete;
  Scopes& operator=(const Scopes&) = delete;
  ~Scopes() { std::free(scopes_); }

  Dwarf_Die* begin() const { return scopes_; }
  Dwarf_Die* end() const { return scopes_ + count_; }

 private:
  Dwarf_Die* scopes_ = nullptr;
  int count_ = 0;
};

inline const char* text_of(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

inline Dwarf_Word number_of(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
  return value;
}

// Calls `visit` with the compilation unit that holds the code at `address`, if there is one, and with how far its file
// was moved. That happens under a lock, on another thread.
using UnitVisitor = std::function<void(Dwarf_Die* unit, Dwarf_Addr bias)>;
void with_unit_at(std::uintptr_t address, const UnitVisitor& visit);

}  // namespace margay::hostcode
