#include "program/inlined_calls.h"

#include <algorithm>
#include <map>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "program/program.h"
#include "ptx/dwarf.h"

namespace margay::program {
namespace {

using dwarf::At;
using dwarf::Tag;

// A call covers the module's text from one label up to another.
struct Range {
  std::string_view high_pc;
  InlinedCall call;
};

// By the label at which they begin, outer calls first.
using Ranges = std::multimap<std::string_view, Range>;

Ranges read_ranges(const ptx::Module& module) {
  Ranges ranges;
  try {
    const dwarf::Info info(module);
    for (const auto& [offset, entry] : info.entries()) {
      if (entry.tag != Tag::kInlinedCall) continue;
      std::string_view name = info.text(entry, At::kMipsLinkageName);
      if (name.empty()) name = info.text(entry, At::kName);
      const auto number = [&](At attribute) {
        return static_cast<std::uint32_t>(info.number(entry, attribute).value_or(0));
      };
      ranges.emplace(
          info.label(entry, At::kLowPc),
          Range{info.label(entry, At::kHighPc), {std::string(name), number(At::kCallFile), number(At::kCallLine)}});
    }
  } catch (const Error& error) {
    remark_once(std::string("inlined calls are left out of reports: ") + error.what());
  }
  return ranges;
}

const Ranges& ranges_of(const ptx::Module& module) {
  struct Cache {
    Mutex mutex;
    std::map<const ptx::Module*, Ranges> modules MARGAY_GUARDED_BY(mutex);
  };
  static auto* const cache = new Cache;  // never destroyed: reports are written during exit
  const Lock lock(cache->mutex);
  const auto known = cache->modules.find(&module);
  return known != cache->modules.end() ? known->second : cache->modules[&module] = read_ranges(module);
}

}  // namespace

std::vector<InlinedCall> inlined_calls_at(const Function& function, const ptx::Instruction& instruction) {
  if (!function.unit().module().debug) return {};
  const Ranges& ranges = ranges_of(function.unit().module());
  std::vector<const Range*> open;
  for (const ptx::Statement& statement : function.body().statements) {
    if (std::get_if<ptx::Instruction>(&statement) == &instruction) break;
    const auto* label = std::get_if<ptx::Label>(&statement);
    if (label == nullptr) continue;
    const auto [first, last] = ranges.equal_range(label->name);
    for (auto entry = first; entry != last; ++entry) open.push_back(&entry->second);
    std::erase_if(open, [&](const Range* range) { return range->high_pc == label->name; });
  }
  std::vector<InlinedCall> calls(open.size());
  std::ranges::transform(open, calls.rbegin(), &Range::call);
  return calls;
}

}  // namespace margay::program
