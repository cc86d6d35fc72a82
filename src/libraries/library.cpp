#include "libraries/library.h"

#include <array>
#include <charconv>

#include "base/text.h"
#include "device/device.h"
#include "libraries/entry_points.h"

namespace margay::libraries {

#include "libraries.inc"

namespace {

struct OwnFailure {
  int status;
  Failure failure;
};

struct FullTable : Table {
  FullTable() {
    for (const auto library : kLibraries) add_library(library());
  }
};

thread_local const Entry* entry_at_hand = nullptr;

int tell_tools(const Entry& entry, int status, sched::FailedCall call) {
  call.name = entry.name;
  call.library_status = entry.library->status_name(status);
  for (sched::Tool* tool : device::config().tools) tool->on_failed_call(call);
  return status;
}

int version_in(std::string_view file) {
  const std::size_t suffix = base_name(file).find(".so.");
  const std::string_view digits = suffix == std::string_view::npos ? "" : base_name(file).substr(suffix + 4);
  int version = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), version);
  return version;
}

}  // namespace

void fail_with(int status, std::string reason, std::string remedy) {
  throw OwnFailure{status, {Status::kInvalidValue, std::move(reason), std::move(remedy)}};
}

int file_version() {
  return entry_at_hand->file_version;
}

int perform(const Entry& entry, void (*body)(void*), void* context) noexcept {
  device::Call call(entry.name, device::Api::kRuntime);
  entry_at_hand = &entry;
  // A real library has a runtime of its own, so its failures never become the program's last error.
  try {
    body(context);
    return 0;
  } catch (OwnFailure& failed) {
    return tell_tools(entry, failed.status, {.failure = std::move(failed.failure)});
  } catch (device::CallFailure& failed) {
    const int status = entry.library->status_for(failed.call.failure.status);
    return tell_tools(entry, status, std::move(failed.call));
  } catch (...) {
    return static_cast<int>(call.handle_exception());
  }
}

void Table::add_library(const Library& library) {
  library_ = &library;
  library.list(*this);
}

void Table::insert(Entry& entry, const char* pattern, char letter, const char* suffix) {
  std::string name = std::string(pattern) + suffix;
  if (letter != 0) {
    std::ranges::replace(name, '?', letter);
    entry.type = type_of_letter(letter);
  }
  entry.library = library_;
  entry.name = entries_.emplace(std::move(name), &entry).first->first;
}

void* find_entry(std::string_view name, std::string_view file) {
  const auto& entries = device::lasting<FullTable>().entries();
  const auto found = entries.find(name);
  if (found == entries.end()) return nullptr;
  found->second->file_version = version_in(file);
  return found->second->address;
}

std::vector<Coverage> coverage() {
  std::vector<Coverage> all;
  for (const auto library : kLibraries) {
    Coverage& each = all.emplace_back(Coverage{library().name});
    for (const auto& [name, entry] : device::lasting<FullTable>().entries()) {
      if (entry->library == &library()) each.calls.push_back(name);
    }
  }
  return all;
}

}  // namespace margay::libraries
