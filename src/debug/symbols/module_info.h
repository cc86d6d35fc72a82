// What a module's debug information says: its functions, global variables and types, by their names in the source.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "debug/symbols/type.h"
#include "ptx/dwarf.h"

namespace margay::debug {

class ModuleInfo {
 public:
  using Entry = dwarf::Entry;

  // Throws Error if the information is malformed, as the functions that give types may too.
  explicit ModuleInfo(const ptx::Module& module);

  const dwarf::Info& dwarf() const { return dwarf_; }

  // The function whose code begins at this label.
  const Entry* function_at(std::string_view label) const;
  // Demangled and qualified, without parameters.
  std::string name_of(const Entry& entry) const;

  // The qualifiers of a name may be left out.
  const Entry* find_global(std::string_view name) const;
  const Type* find_type(std::string_view name);
  // The type and value of an enumerator; a null type if there is none.
  std::pair<const Type*, std::int64_t> find_enumerator(std::string_view name);

  // Of a variable or member, or what a function returns.
  const Type& type_of(const Entry& entry, unsigned depth = 0);

 private:
  using Index = std::multimap<std::string, const Entry*, std::less<>>;

  void index(const Entry& entry);
  const Entry* find_in(const Index& names, std::string_view name) const;
  const Type& keep(Type type) { return kept_.emplace_back(std::move(type)); }
  const Type& renamed(const Type& type, std::string name);
  const Type& type_at(const Entry& entry, unsigned depth);
  const Type& make_type(const Entry& entry, unsigned depth);
  const Type& make_base_type(const Entry& entry);
  const Type& make_array(const Entry& entry, unsigned depth);
  const Type& make_enum(const Entry& entry);
  const Type& make_struct(const Entry& entry);
  const std::vector<Member>& members_of(const Entry& entry);

  dwarf::Info dwarf_;
  std::map<std::string_view, const Entry*> functions_;
  // By unqualified name.
  Index globals_;
  Index named_types_;
  Index enumerators_;
  std::deque<Type> kept_;
  std::map<const Entry*, const Type*> types_;
  std::map<const Entry*, std::vector<Member>> members_;
};

// "split<int>" for "tree::split<int>"
std::string_view unqualified(std::string_view name);
// Whether the user means `qualified` by `wanted`, which may lack its leading qualifiers and template arguments.
bool name_matches(std::string_view qualified, std::string_view wanted);
// A symbol's name in the source, without the namespace that nvcc makes up for each file.
std::string source_name(std::string_view symbol);

}  // namespace margay::debug
