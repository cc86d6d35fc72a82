#include "check/records.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "session/run_folder.h"

namespace margay::check {
namespace {

using session::Json;

// A program that gives up after a bug seldom frees what it has, and that would bury the bug.
void drop_leaks_after_failure(Json& result) {
  auto& findings = result["findings"].get_ref<Json::array_t&>();
  const auto is_leak = [](const Json& finding) { return finding["kind"] == "leak"; };
  if (std::ranges::all_of(findings, is_leak) || std::erase_if(findings, is_leak) == 0) return;
  result["caveats"].push_back("leaks are left out, since the program failed after the bugs above");
}

}  // namespace

std::string identity_of(const Json& finding) {
  std::multiset<std::string> places;
  for (const Json& place : finding.value("locations", Json::array())) {
    if (place.value("background", Json()) == true) continue;
    // A stored result may lack any of them.
    const auto field = [&](const char* key) { return place.value(key, Json()); };
    const bool has_line = field("line") != 0;
    places.insert(session::to_text(
        {field("file"), field("line"), has_line ? Json() : field("function"), has_line ? Json() : field("role")}));
  }
  return session::to_text({finding["kind"], places});
}

Json collect(const session::Records& records, int program_status) {
  Json result = {{"findings", Json::array()}, {"notes", Json::array()}, {"caveats", Json::array()}, {"suppressed", 0}};
  using Position = std::pair<const char*, std::size_t>;
  std::map<std::pair<bool, std::string>, Position> by_identity;
  std::map<std::pair<pid_t, std::uint64_t>, Position> by_id;
  std::map<std::pair<pid_t, std::string>, std::string> caveats;
  std::set<std::string> excused;

  for (const session::Record& record : records.in(kSection)) {
    const Json& data = *record.data;
    if (data.contains("finding")) {
      const bool note = data["note"];
      const char* const list = note ? "notes" : "findings";
      const auto [known, added] =
          by_identity.try_emplace({note, identity_of(data["finding"])}, list, result[list].size());
      if (added) result[list].push_back(data["finding"]);
      by_id[{record.pid, data["id"]}] = known->second;
    }
    if (data.contains("instead") && by_id.contains({record.pid, data["id"]})) {
      const auto [list, index] = by_id[{record.pid, data["id"]}];
      const Json count = std::exchange(result[list][index], data["instead"])["count"];
      result[list][index]["count"] = count;
    }
    if (data.contains("count") && by_id.contains({record.pid, data["id"]})) {
      const auto [list, index] = by_id[{record.pid, data["id"]}];
      Json& count = result[list][index]["count"];
      count = count.get<std::uint64_t>() + data["count"].get<std::uint64_t>();
    }
    if (data.contains("caveat")) caveats[{record.pid, data["topic"]}] = data["caveat"];
    if (data.contains("excused")) excused.insert(data["excused"].get<std::string>());
    if (data.contains("suppressed")) result["suppressed"] = result["suppressed"].get<std::uint64_t>() + 1;
  }
  result["excused"] = excused.size();
  std::set<std::string> said;
  for (const auto& [source, text] : caveats) {
    if (!text.empty() && said.insert(text).second) result["caveats"].push_back(text);
  }
  if (program_status != 0) drop_leaks_after_failure(result);
  return result;
}

}  // namespace margay::check
