#include "cli/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/diagnostics.h"
#include "check/records.h"
#include "cli/formats.h"

namespace margay::cli {
namespace {

using session::Json;

// An absent list is as good as an empty one.
template <class Test>
bool is_list_of(const Json& object, const char* key, Test test) {
  const auto list = object.find(key);
  return list == object.end() || (list->is_array() && std::all_of(list->begin(), list->end(), test));
}

bool is_string(const Json& json) {
  return json.is_string();
}
bool is_object(const Json& json) {
  return json.is_object();
}

bool is_finding(const Json& json) {
  return json.is_object() && json.value("kind", Json()).is_string() &&
         json.value("count", Json(1U)).is_number_unsigned() && is_list_of(json, "locations", is_object) &&
         is_list_of(json, "launch_path", is_object);
}

Json join_findings(std::span<const Json> results, const char* key) {
  Json joined = Json::array();
  std::map<std::string, std::size_t> index_of;
  for (const Json& result : results) {
    for (const Json& finding : result.value(key, Json::array())) {
      const auto [known, added] = index_of.try_emplace(check::identity_of(finding), joined.size());
      if (added) {
        joined.push_back(finding);
        continue;
      }
      Json& first = joined[known->second];
      const auto before = first.value<std::uint64_t>("count", 1);
      const auto more = finding.value<std::uint64_t>("count", 1);
      first["count"] = before + std::min(more, std::numeric_limits<std::uint64_t>::max() - before);
    }
  }
  return joined;
}

Json join_texts(std::span<const Json> results, const char* key) {
  Json joined = Json::array();
  std::set<std::string> seen;
  for (const Json& result : results) {
    for (const Json& text : result.value(key, Json::array())) {
      if (seen.insert(text).second) joined.push_back(text);
    }
  }
  return joined;
}

// An entry is unused only if no run used it.
void join_unused_suppressions(Json& joined, const Json& result) {
  constexpr const char* kKey = "unused_suppressions";
  if (!result.contains(kKey)) return;
  if (!joined.contains(kKey)) joined[kKey] = result[kKey];
  const std::set<std::string> also_unused = result[kKey];
  std::erase_if(joined[kKey].get_ref<Json::array_t&>(),
                [&](const Json& entry) { return !also_unused.contains(entry.get<std::string>()); });
}

}  // namespace

Json parse_result(std::string_view text, std::string_view source) {
  Json result = session::parse_json(text, source);
  if (!result.is_object() || !result.contains("schema") || !result.contains("findings") ||
      result.contains("launches")) {
    throw Error(fmt::format("{} is not a result. Give files that `margay check --json` wrote", source));
  }
  if (result["schema"] != kResultSchema) {
    throw Error(fmt::format("{} has schema {}, and this margay reads {}. Use the margay that wrote it", source,
                            session::to_text(result["schema"]), kResultSchema));
  }
  const Json status = result.value("program_status", Json(0U));
  if (!is_list_of(result, "findings", is_finding) || !is_list_of(result, "notes", is_finding) ||
      !is_list_of(result, "errors", is_string) || !is_list_of(result, "command", is_string) ||
      !is_list_of(result, "caveats", is_string) || !result.value("suppressed", Json(0U)).is_number_unsigned() ||
      !is_list_of(result, "unused_suppressions", is_string) ||
      !result.value("ran_on_device", Json(true)).is_boolean() ||
      !result.value("excused", Json(0U)).is_number_unsigned() || !result.value("complete", Json(true)).is_boolean() ||
      !status.is_number_unsigned() || status > 255) {
    throw Error(fmt::format("{} is damaged: a field has the wrong type. Run the check again", source));
  }
  return result;
}

Json join_results(std::span<const Json> results) {
  Json joined = {{"schema", kResultSchema},
                 {"command", results.empty() ? Json::array() : results.front().value("command", Json::array())},
                 {"findings", join_findings(results, "findings")},
                 {"notes", join_findings(results, "notes")},
                 {"caveats", join_texts(results, "caveats")},
                 {"suppressed", 0U},
                 {"excused", 0U},
                 {"errors", join_texts(results, "errors")},
                 {"complete", true},
                 {"ran_on_device", false},
                 {"program_status", 0}};
  for (const Json& result : results) {
    for (const char* count : {"suppressed", "excused"})
      joined[count] = std::max(joined[count], result.value(count, Json(0U)));
    if (!result.value("complete", true)) joined["complete"] = false;
    if (result.value("ran_on_device", true)) joined["ran_on_device"] = true;
    join_unused_suppressions(joined, result);
    if (joined["program_status"] == 0) joined["program_status"] = result.value("program_status", 0);
  }
  return joined;
}

}  // namespace margay::cli
