#include "cli/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/installation.h"

namespace margay::cli {
namespace {

using session::Json;

// Any field of a finding may be absent or null, as the file is without line information.
std::string text_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

long number_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number_integer() ? found->get<long>() : 0;
}

Json list_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_array() ? *found : Json::array();
}

std::string file_and_line(const Json& place) {
  const std::string file = text_of(place, "file");
  return file.empty() ? "" : fmt::format(" at {}:{}", file, number_of(place, "line"));
}

std::string command_of(const Json& result) {
  return joined(list_of(result, "command").get<std::vector<std::string>>(), " ");
}

std::string uri_path(std::string_view path) {
  std::string uri;
  for (const unsigned char c : path) {
    const bool plain =
        std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) != std::string_view::npos;
    uri += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

// Code scanning matches files by their path from the checkout's root, which is where margay is usually run.
Json sarif_artifact(const std::filesystem::path& file) {
  const auto relative = file.is_absolute() ? file.lexically_relative(std::filesystem::current_path()) : file;
  if (file.is_absolute() && *relative.begin() == "..") return {{"uri", "file://" + uri_path(file.native())}};
  return {{"uri", uri_path(relative.native())}, {"uriBaseId", "WORKING_FOLDER"}};
}

// SARIF reads braces as placeholders and square brackets as links.
Json sarif_message(std::string_view message) {
  std::string text;
  for (const char c : message) {
    if (c == '{' || c == '}') text += c;
    if (c == '[' || c == ']') text += '\\';
    text += c;
  }
  return {{"text", text}};
}

// Code scanning turns down a whole file for one location without a physical part, so a place with no source line is put
// in the program.
Json sarif_location(const Json& place, const std::string& label, const std::string& program) {
  Json location = {{"message", sarif_message(label)}};
  const std::string file = text_of(place, "file");
  const long line = file.empty() ? 0 : number_of(place, "line");
  location["physicalLocation"]["artifactLocation"] = sarif_artifact(file.empty() ? program : file);
  location["physicalLocation"]["region"]["startLine"] = std::max(line, 1L);
  if (const std::string function = text_of(place, "function"); !function.empty()) {
    location["logicalLocations"].push_back({{"fullyQualifiedName", function}, {"kind", "function"}});
  }
  return location;
}

Json sarif_result(const Json& finding, const char* level, const std::string& program) {
  Json result = {{"ruleId", text_of(finding, "kind")},
                 {"level", level},
                 {"message", sarif_message(text_of(finding, "message"))},
                 {"occurrenceCount", std::max(number_of(finding, "count"), 1L)}};
  int id = 0;
  for (const Json& place : list_of(finding, "locations")) {
    Json location = sarif_location(place, text_of(place, "role"), program);
    location["id"] = id;
    result[id++ == 0 ? "locations" : "relatedLocations"].push_back(std::move(location));
  }
  if (id == 0) result["locations"].push_back(sarif_location(Json::object(), "program", program));
  Json steps = Json::array();
  for (const Json& launch : list_of(finding, "launch_path")) {
    steps.push_back({{"location", sarif_location(launch, "launch of " + text_of(launch, "kernel"), program)}});
  }
  if (!steps.empty()) result["codeFlows"][0]["threadFlows"][0]["locations"] = steps;
  return result;
}

std::string xml_text(const std::string& raw) {
  std::string valid_utf8 = Json::parse(session::to_text(raw));
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = valid_utf8.find(forbidden, at)) != std::string::npos;)
      valid_utf8.replace(at, forbidden.size(), "\uFFFD");
  }
  std::string text;
  for (const unsigned char c : valid_utf8) {
    if (c == '&' || c == '<' || c == '>' || c == '"') {
      text += fmt::format("&#{};", int{c});
    } else {
      text += c < ' ' && c != '\n' && c != '\t' ? '?' : static_cast<char>(c);  // XML has no way to write these
    }
  }
  return text;
}

// `element` is "failure" or "error".
std::string junit_case(const std::string& suite, const std::string& name, std::string_view element,
                       const std::string& type, const std::string& detail) {
  return fmt::format(
      "    <testcase classname=\"{0}\" name=\"{1}\">\n      <{2} type=\"{3}\" message=\"{4}\">{5}</{2}>\n    "
      "</testcase>\n",
      xml_text(suite), xml_text(name), element, xml_text(type), xml_text(detail.substr(0, detail.find('\n'))),
      xml_text(detail));
}

}  // namespace

std::string describe_finding(const Json& finding) {
  std::string text = fmt::format("{}: {}", text_of(finding, "kind"), text_of(finding, "message"));
  for (const Json& place : list_of(finding, "locations")) {
    const std::string function = text_of(place, "function");
    text += fmt::format("\n  {}{}{}{}", text_of(place, "role"), file_and_line(place), function.empty() ? "" : " in ",
                        function);
  }
  for (const Json& launch : list_of(finding, "launch_path")) {
    text += fmt::format("\n  {} launched{}", text_of(launch, "kernel"), file_and_line(launch));
  }
  if (const std::string command = text_of(finding, "reproduce"); !command.empty()) text += "\n  reproduce: " + command;
  return text;
}

std::string to_sarif(const Json& result) {
  const Json command = list_of(result, "command");
  const std::string program = command.empty() ? "program" : command.front().get<std::string>();
  Json results = Json::array();
  for (const Json& finding : list_of(result, "findings")) results.push_back(sarif_result(finding, "error", program));
  for (const Json& note : list_of(result, "notes")) results.push_back(sarif_result(note, "note", program));
  Json rules = Json::array();
  for (const Json& each : results) {
    const Json rule = {{"id", each["ruleId"]}};
    if (std::find(rules.begin(), rules.end(), rule) == rules.end()) rules.push_back(rule);
  }

  Json invocation = {{"commandLine", command_of(result)},
                     {"exitCode", number_of(result, "exit_status")},
                     {"executionSuccessful", list_of(result, "errors").empty() && result.value("complete", true)}};
  for (const auto& [list, level] : {std::pair("errors", "error"), std::pair("caveats", "warning")}) {
    for (const Json& text : list_of(result, list)) {
      invocation["toolExecutionNotifications"].push_back(
          {{"level", level}, {"message", sarif_message(text.get<std::string>())}});
    }
  }

  Json log = {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}};
  Json& run = log["runs"][0];
  run["tool"]["driver"] = {{"name", "margay"}, {"version", version()}, {"rules", rules}};
  run["originalUriBaseIds"]["WORKING_FOLDER"]["uri"] =
      "file://" + uri_path((std::filesystem::current_path() / "").native());
  run["invocations"].push_back(invocation);
  run["results"] = results;
  return session::to_text(log, 1) + "\n";
}

std::string to_junit(const Json& result) {
  const std::string suite = command_of(result);
  const Json findings = list_of(result, "findings");
  const Json errors = list_of(result, "errors");
  const long own_status = number_of(result, "program_status");

  std::string cases;
  for (const Json& finding : findings) {
    const Json places = list_of(finding, "locations");
    const std::string kind = text_of(finding, "kind");
    cases += junit_case(suite, kind + (places.empty() ? "" : file_and_line(places[0])), "failure", kind,
                        describe_finding(finding));
  }
  for (const Json& error : errors) cases += junit_case(suite, "margay could not do the job", "error", "refused", error);
  if (own_status != 0) {
    cases += junit_case(suite, "exit status", "failure", "exit-status",
                        fmt::format("the program ended with status {}", own_status));
  } else {
    cases += fmt::format("    <testcase classname=\"{}\" name=\"exit status\"/>\n", xml_text(suite));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"margay\">\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
      xml_text(suite), findings.size() + errors.size() + 1, findings.size() + (own_status != 0 ? 1 : 0), errors.size(),
      cases);
}

}  // namespace margay::cli
