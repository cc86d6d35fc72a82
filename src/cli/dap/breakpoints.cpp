// The editor sends each kind of breakpoint, and each file's, as a whole list.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/dap/server.h"

namespace margay::cli {
namespace {

using session::Json;
using Kind = debug::Breakpoint::Kind;

// "i is {i}" as "\"i is %s\\n\", i".
std::string as_dprintf(const std::string& message) {
  std::string format;
  std::string arguments;
  for (std::size_t at = 0; at < message.size(); ++at) {
    const char c = message[at];
    if (const std::size_t end = message.find('}', at); c == '{' && end != std::string::npos) {
      format += "%s";
      arguments += "," + message.substr(at + 1, end - at - 1);
      at = end;
      continue;
    }
    if (c == '%' || c == '"' || c == '\\') format += c == '%' ? '%' : '\\';
    format += c;
  }
  return fmt::format("\"{}\\n\"{}", format, arguments);
}

}  // namespace

Json DapServer::replace_breakpoints(const std::string& group, const Json& wanted,
                                    const std::function<UserBreakpoint(const Json&)>& make) {
  for (const unsigned number : std::exchange(groups_[group], {})) session().breakpoints.erase(number);
  Json results = Json::array();
  for (const Json& each : wanted) {
    try {
      UserBreakpoint breakpoint = make(each);
      if (each.contains("condition") && each["condition"].is_string()) breakpoint.condition = each["condition"];
      if (each.contains("logMessage") && each["logMessage"].is_string())
        breakpoint.message = as_dprintf(each["logMessage"]);
      const UserBreakpoint& added = session().add(std::move(breakpoint));
      groups_[group].push_back(added.number);
      const bool found = added.kind != Kind::kCode || added.place || !session().sources.has_code();
      Json result = {{"id", added.number}, {"verified", found}};
      if (added.place && added.place->line != 0) result["line"] = added.place->line - 1 + first_line_;
      if (!found) result["message"] = "The program's own file has no code here. " + added.host_trouble;
      results.push_back(std::move(result));
    } catch (const Error& error) {
      results.push_back({{"verified", false}, {"message", error.what()}});
    }
  }
  return {{"breakpoints", results}};
}

Json DapServer::set_breakpoints(const Json& arguments) {
  const std::string path = arguments.at("source").at("path");
  // The sources may have moved since the program was built.
  const bool as_built = std::ranges::count(session().sources.files(), path) > 0;
  const std::string_view file = as_built ? path : base_name(path);
  return replace_breakpoints("file " + path, arguments.value("breakpoints", Json::array()), [&](const Json& each) {
    return UserBreakpoint{{.subject = fmt::format("{}:{}", file, each.at("line").get<unsigned>() + 1 - first_line_)}};
  });
}

Json DapServer::set_function_breakpoints(const Json& arguments) {
  return replace_breakpoints("functions", arguments.at("breakpoints"),
                             [](const Json& each) { return UserBreakpoint{{.subject = each.at("name")}}; });
}

Json DapServer::set_exception_breakpoints(const Json& arguments) {
  return replace_breakpoints("events", arguments.at("filters"), [](const Json& filter) {
    if (filter != "launch" && filter != "refusal") throw Error("There is no such filter.");
    return UserBreakpoint{{.kind = filter == "launch" ? Kind::kLaunch : Kind::kRefusal}};
  });
}

Json DapServer::data_breakpoint_info(const Json& arguments) {
  try {
    debug::Request request = about_variable(arguments, debug::Verb::kWatchTarget);
    const std::optional<debug::WatchTarget> target = session().ask(request).target;
    watchable_.push_back({{.subject = request.text, .target = target}});
    const Json kinds = target && target->address ? Json{"write", "read", "readWrite"} : Json::array({"write"});
    return {{"dataId", std::to_string(watchable_.size() - 1)}, {"description", request.text}, {"accessTypes", kinds}};
  } catch (const Error& error) {
    return {{"dataId", nullptr}, {"description", error.what()}};
  }
}

Json DapServer::set_data_breakpoints(const Json& arguments) {
  return replace_breakpoints("data", arguments.at("breakpoints"), [&](const Json& each) {
    const auto index = static_cast<std::size_t>(number_in(each.at("dataId").get<std::string>(), -1));
    if (index >= watchable_.size()) throw Error("It is from an earlier run.");
    UserBreakpoint watch = watchable_[index];
    const std::string access = each.value("accessType", "write");
    watch.kind = access == "read" ? Kind::kReadWatch : Kind::kAccessWatch;
    if (access == "write") watch.kind = Kind::kWatch;
    return watch;
  });
}

}  // namespace margay::cli
