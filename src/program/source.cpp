#include "program/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/mutex.h"
#include "base/text.h"
#include "hostcode/user_code.h"
#include "program/inlined_calls.h"
#include "program/program.h"

namespace margay::program {
namespace {

// nvcc puts static and inline functions in a namespace that it makes up for each file.
std::string function_name(std::string_view symbol) {
  std::string name = plain_name(symbol);
  const std::size_t end = name.find("::");
  if (name.starts_with("_INTERNAL_") && end != std::string::npos) name.erase(0, end + 2);
  return name;
}

// nvcc gives line 0 to code that it merged or moved. The nearest line before it is the best guess.
const ptx::Location* location_of(const Instruction& instruction) {
  const ptx::Instruction* written = instruction.site->written;
  if (written == nullptr || !written->location) return nullptr;
  const std::vector<ptx::Location>& locations = instruction.site->function->body().locations;
  std::uint32_t index = *written->location;
  while (index > 0 && locations[index].line == 0) --index;
  return &locations[index];
}

}  // namespace

const CodePlace* CodePlace::intern() const {
  struct Table {
    Mutex mutex;
    std::set<CodePlace> places MARGAY_GUARDED_BY(mutex);
  };
  static auto* const table = new Table;  // never destroyed: reports are written during exit
  // A checker asks at every call. The size is a prime, and more than the calls of most inner loops.
  thread_local std::array<const CodePlace*, 251> recent{};
  const auto hash = reinterpret_cast<std::uintptr_t>(instruction) + reinterpret_cast<std::uintptr_t>(caller);
  const CodePlace*& known = recent[hash % recent.size()];
  if (known != nullptr && *known == *this) return known;
  const Lock lock(table->mutex);
  return known = &*table->places.insert(*this).first;
}

std::vector<SourceFrame> source_frames(const Instruction& instruction) {
  const Function& function = *instruction.site->function;
  const Unit& unit = function.unit();
  const ptx::Location* location = location_of(instruction);
  if (location == nullptr) return {{.function = function_name(function.name())}};

  std::vector<SourceFrame> frames;
  const auto add_frame = [&](std::uint32_t file, unsigned line, unsigned column) {
    const auto path = unit.module().files.find(file);
    frames.push_back({.file = path != unit.module().files.end() ? hostcode::normal_path(path->second) : std::string(),
                      .line = line,
                      .column = column});
  };
  const auto name_inlined = [&](std::string_view symbol) {
    frames.back().function = function_name(symbol);
    frames.back().inlined = true;
  };
  add_frame(location->file, location->line, location->column);
  while (location->inlined_at) {
    name_inlined(unit.debug_string(*location));
    location = &function.body().locations[*location->inlined_at];
    add_frame(location->file, location->line, location->column);
  }
  if (frames.size() == 1) {
    for (const InlinedCall& call : inlined_calls_at(function, *instruction.site->written)) {
      name_inlined(call.callee);
      add_frame(call.file, call.line, 0);
    }
  }
  frames.back().function = function_name(function.name());
  return frames;
}

std::vector<SourceFrame> source_frames(CodePlace place) {
  std::vector<SourceFrame> frames;
  for (const CodePlace* level = &place; level != nullptr && level->instruction != nullptr; level = level->caller) {
    std::ranges::move(source_frames(*level->instruction), std::back_inserter(frames));
  }
  return frames;
}

bool is_user_frame(const SourceFrame& frame) {
  return !frame.file.empty() && hostcode::is_user_file(frame.file);
}

bool is_inside(CodePlace place, bool (*owns)(hostcode::Owner)) {
  const std::vector<SourceFrame> frames = source_frames(place);
  const auto innermost_user = std::ranges::find_if(frames, is_user_frame);
  return std::any_of(frames.begin(), innermost_user, [&](const SourceFrame& frame) { return owns(frame.owner()); });
}

SourceFrame user_frame(CodePlace place) {
  const std::vector<SourceFrame> frames = source_frames(place);
  if (frames.empty()) return {};
  auto user = std::ranges::find_if(frames, is_user_frame);
  if (user != frames.end()) return *user;
  user = std::ranges::find_if(frames, [](const SourceFrame& frame) { return frame.owner() == hostcode::Owner::kUser; });
  return user != frames.end() ? *user : frames.back();
}

std::string to_string(const SourceFrame& frame) {
  if (frame.file.empty()) return frame.function;
  return fmt::format("{}:{}", base_name(frame.file), frame.line);
}

}  // namespace margay::program
