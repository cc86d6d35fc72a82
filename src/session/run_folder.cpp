#include "session/run_folder.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>

#include "session/protocol.h"

namespace margay::session {
namespace {

// An empty `section` is any.
void add_record(Records& records, const std::string& line, std::string_view section) {
  if (line.empty()) return;
  if (!section.empty() && !line.starts_with(R"({"section":")" + std::string(section) + '"')) return;
  try {
    Json json = Json::parse(line);
    records.list.push_back({json.at("section"), json.at("pid"), std::make_shared<Json>(std::move(json.at("data")))});
  } catch (const Json::exception&) {
    records.complete = false;
  }
}

}  // namespace

std::vector<Record> Records::in(std::string_view section) const {
  std::vector<Record> found;
  std::ranges::copy_if(list, std::back_inserter(found), [&](const Record& each) { return each.section == section; });
  return found;
}

RunFolder::RunFolder(const Json& options) {
  write_file(path() + kOptionsFile, to_text(options));
  write_file(path() + kRecordsFile, "");
  write_file(path() + kIntactFile, "");
}

Records RunFolder::records(std::string_view only_section) const {
  std::ifstream file(path() + kRecordsFile);
  Records records;
  records.complete = file.is_open() && access((path() + kIntactFile).c_str(), F_OK) == 0;
  for (std::string line; std::getline(file, line);) add_record(records, line, only_section);
  return records;
}

std::vector<Record> RunFolder::records_since(std::uint64_t& position, std::string_view section) const {
  std::ifstream file(path() + kRecordsFile);
  file.seekg(static_cast<std::streamoff>(position));
  Records records;
  for (std::string line; std::getline(file, line) && !file.eof(); position += line.size() + 1)
    add_record(records, line, section);
  return std::move(records.list);
}

}  // namespace margay::session
