#include "check/resolve.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "check/statements.h"

namespace margay::check {
namespace {

using program::SourceFrame;
using session::Json;

// Of a runaway recursion or a deep library, the two ends tell all there is.
constexpr std::size_t kInnerFramesKept = 24;
constexpr std::size_t kOuterFramesKept = 8;

struct Stack {
  std::vector<SourceFrame> frames;
  SourceFrame user;
};

Stack host_stack(hostcode::Stack host) {
  Stack stack;
  const bool has_user = host.user_frame().has_value();
  for (const hostcode::Frame& frame : host.frames()) {
    // A framework's frames are many, and come between the call and the user's line.
    if (frame.owner == hostcode::Owner::kFramework && has_user) continue;
    stack.frames.push_back({.function = frame.function, .file = frame.file, .line = frame.line});
    if (frame.is_users() && stack.user.function.empty()) stack.user = stack.frames.back();
  }
  return stack;
}

Stack stack_of(const Place& place) {
  if (!place.on_device()) return host_stack(place.host_stack);
  Stack stack = {program::source_frames(place.code), user_statement(place.code)};
  for (SourceFrame& frame : stack.frames) frame = at_start_of_asm(frame);
  // Under Python a kernel is often in a string, or is the framework's, and only the call says which use is meant.
  if (place.origin && place.origin->host_stack.is_interpreted()) {
    const Stack call = host_stack(place.origin->host_stack);
    if (stack.user.owner() != hostcode::Owner::kUser && !call.user.file.empty()) stack.user = call.user;
    stack.frames.insert(stack.frames.end(), call.frames.begin(), call.frames.end());
  }
  return stack;
}

Json to_json(const SourceFrame& frame) {
  Json json = {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}};
  if (frame.column != 0) json["column"] = frame.column;
  if (frame.inlined) json["inlined"] = true;
  return json;
}

Json to_json(const Stack& stack) {
  const auto users = std::ranges::find_if(stack.frames, [&](const SourceFrame& frame) {
    return frame.line == stack.user.line && frame.file == stack.user.file;
  });
  Json frames = Json::array();
  std::size_t omitted = 0;
  for (auto frame = stack.frames.begin(); frame != stack.frames.end(); ++frame) {
    const auto index = static_cast<std::size_t>(frame - stack.frames.begin());
    if (index >= kInnerFramesKept && stack.frames.size() - index > kOuterFramesKept && frame != users) {
      ++omitted;
      continue;
    }
    frames.push_back(to_json(*frame));
    if (omitted > 0) frames.back()["after_omitted"] = std::exchange(omitted, 0);
  }
  return frames;
}

Json to_json(Dim3 d) {
  return {d.x, d.y, d.z};
}

Json launch_path(const exec::Origin* origin) {
  Json path = Json::array();
  for (; origin != nullptr; origin = origin->ancestor.get()) {
    const std::string kernel = plain_name(origin->kernel->function.name());
    Json step = {{"kernel", kernel}};
    step.update(
        to_json(origin->ancestor ? program::user_frame(origin->launched_at) : host_stack(origin->host_stack).user));
    step.erase("inlined");
    step["grid"] = to_json(origin->shape.grid);
    step["block"] = to_json(origin->shape.block);
    step["depth"] = origin->depth;
    if (origin->ancestor)
      step["by"] = {{"thread", to_json(origin->parent_thread)}, {"block", to_json(origin->parent_block)}};
    path.insert(path.begin(), std::move(step));
  }
  return path;
}

Json to_json(const Location& location) {
  const Place& place = location.place;
  const Stack stack = stack_of(place);
  Json json = {{"role", location.role}};
  json.update(to_json(stack.user));
  json.erase("inlined");
  json["label"] = location.label;
  if (place.origin) {
    json["thread"] = to_json(place.thread);
    json["block"] = to_json(place.block);
    json["launch_path"] = launch_path(place.origin.get());
  }
  json["stack"] = to_json(stack);
  return json;
}

}  // namespace

Json resolve(const Finding& finding) {
  Json locations = Json::array();
  for (std::size_t i = 0; i < finding.locations.size(); ++i) {
    if (!finding.locations[i].place.known()) continue;
    Json location = to_json(finding.locations[i]);
    if (i >= finding.identifying) location["background"] = true;
    if (i < finding.identifying || !location.value("function", "").empty()) locations.push_back(std::move(location));
  }
  Json json = {{"kind", to_string(finding.kind)},
               {"message", finding.message},
               {"count", 0},
               {"locations", std::move(locations)},
               {"launch_path", launch_path(finding.shown_launch())},
               {"details", finding.details},
               {"hint", finding.hint}};
  if (!finding.group.empty()) json["group"] = finding.group;
  return json;
}

}  // namespace margay::check
