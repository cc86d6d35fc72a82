#include "session/member.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "base/out_of_memory.h"
#include "session/files.h"
#include "session/protocol.h"

namespace margay::session {
namespace {

struct Membership {
  std::string folder;  // empty outside a run
  Json options = Json::object();
  // Made ahead, for when there is no memory to make them.
  std::string records_path;
  std::string out_of_memory_record;
  Mutex mutex;
  std::vector<std::function<void(int)>> exit_handlers MARGAY_GUARDED_BY(mutex);
};

Membership& membership() {
  static Membership instance;
  return instance;
}

// The first newline keeps this record whole if the one before it was cut short.
std::string line_for(std::string_view section, const Json& data) {
  return "\n" + to_text({{"section", section}, {"pid", getpid()}, {"data", data}}) + "\n";
}

void record_ending(Ending ending, std::string_view message) {
  if (message == kOutOfMemory && !membership().folder.empty()) {
    append_to_file(membership().records_path, membership().out_of_memory_record);
    return;
  }
  record(ending == Ending::kRefused ? kRefused : kDeadlocked, {{"message", message}});
}

}  // namespace

std::string cache_folder() {
  const Json* const folder = options(kCacheSection);
  return folder != nullptr ? folder->get<std::string>() : temporary_folder();
}

const Json* options(std::string_view section) {
  const Json& all = membership().options;
  const auto found = all.find(section);
  return found == all.end() ? nullptr : &*found;
}

void record(std::string_view section, const Json& data) {
  const std::string& folder = membership().folder;
  if (folder.empty()) return;
  try {
    append_to_file(folder + kRecordsFile, line_for(section, data));
  } catch (const Error& error) {
    unlink((folder + kIntactFile).c_str());
    remark(fmt::format("error: {}", error.what()));
    _exit(kExitRefused);  // not by refuse(), whose handlers would record again
  }
}

void record_in_outer_run(const Json& result) {
  const char* folder = std::getenv(kFolderVariable);
  if (folder == nullptr || access(folder, F_OK) != 0) return;
  membership().folder = folder;
  record(kNested, result);
}

void at_exit(std::function<void(int status)> handler) {
  const Lock lock(membership().mutex);
  membership().exit_handlers.push_back(std::move(handler));
}

void leave() {
  membership().folder.clear();
}

void join() {
  const char* folder = std::getenv(kFolderVariable);
  if (folder == nullptr) {
    throw Error(fmt::format("{} has lost the variable {}. Let whatever starts it pass that on", program_invocation_name,
                            kFolderVariable));
  }
  const std::string options_path = std::string(folder) + kOptionsFile;
  if (access(options_path.c_str(), F_OK) != 0) {
    throw Error(
        fmt::format("{} cannot see the margay command that started it, which has ended or is on another machine. "
                    "Wait for background processes, and start margay once on each machine",
                    program_invocation_name));
  }
  membership().folder = folder;
  membership().records_path = membership().folder + kRecordsFile;
  membership().out_of_memory_record = line_for(kRefused, {{"message", kOutOfMemory}});
  on_ending(record_ending);
  membership().options = parse_json(read_file(options_path), options_path);
  record(kAttached, {{"program", program_invocation_name}});
}

void run_exit_handlers(int status) {
  Membership& member = membership();
  Lock lock(member.mutex);
  while (!member.exit_handlers.empty()) {
    const std::function<void(int)> handler = std::move(member.exit_handlers.back());
    member.exit_handlers.pop_back();
    lock.unlock();
    handler(status);
    lock.lock();
  }
}

}  // namespace margay::session
