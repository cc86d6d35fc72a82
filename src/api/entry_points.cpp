#include "api/entry_points.h"

#include <fmt/core.h>

#include "api/lists.h"
#include "device/system.h"

namespace margay::api {
namespace {

struct FullTable : Table {
  FullTable() {
    for (const auto list : kLists) list(*this);
  }
};

bool serves(const Table::Entry& entry, int cudart_major) {
  return entry.version == Cudart::kAny || static_cast<int>(entry.version) == cudart_major;
}

void* find_entry(std::string_view name, device::Api api, int cudart_major) {
  if (api_of(name) != api) return nullptr;
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (per_thread) name = name.substr(0, name.rfind('_'));
  const auto [first, last] = device::lasting<FullTable>().entries().equal_range(name);
  for (auto found = first; found != last; ++found) {
    const Table::Entry& entry = found->second;
    if (serves(entry, cudart_major)) return per_thread ? entry.per_thread : entry.ordinary;
  }
  return nullptr;
}

std::vector<std::string_view> entry_names(device::Api api, int cudart_major) {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : device::lasting<FullTable>().entries()) {
    if (api_of(name) == api && serves(entry, cudart_major)) names.push_back(name);
  }
  return names;
}

}  // namespace

void Table::insert(std::string_view name, Entry entry) {
  entries_.emplace(name, entry);
}

void refuse_after_failure(std::string_view name, Status status) {
  refuse(fmt::format("{} failed with {}, and has no way to tell the program", name, error_name(status)));
}

void* find_runtime_entry(std::string_view name, int cudart_major) {
  return find_entry(name, device::Api::kRuntime, cudart_major);
}

void* find_driver_entry(std::string_view name) {
  return find_entry(name, device::Api::kDriver, 0);
}

std::vector<std::string_view> runtime_entry_names(int cudart_major) {
  return entry_names(device::Api::kRuntime, cudart_major);
}

std::vector<std::string_view> driver_entry_names() {
  return entry_names(device::Api::kDriver, 0);
}

}  // namespace margay::api
