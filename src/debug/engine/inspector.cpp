#include "debug/engine/inspector.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/text.h"
#include "debug/engine/listings.h"
#include "debug/engine/stepping.h"
#include "debug/engine/tensor_listing.h"
#include "debug/engine/watchpoints.h"
#include "debug/values/format.h"
#include "debug/why/subject.h"
#include "hostcode/user_code.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

// Of an array, in an editor's tree of variables.
constexpr std::uint64_t kMostParts = 1000;
constexpr std::uint64_t kLargestLiteral = 65536;

Item item_for(std::string name, const std::string& path, const Value& value, Scope& scope, Style style = {}) {
  const Type& type = value.type->kind == Kind::kReference ? *value.type->target : *value.type;
  const bool points = type.kind == Kind::kPointer && type.target->kind != Kind::kVoid;
  const bool has_parts = value.missing.empty() && (points || type.kind == Kind::kStruct || type.kind == Kind::kArray);
  return {.name = std::move(name),
          .value = format(value, scope, style),
          .type = value.type->name,
          .path = path,
          .has_parts = has_parts};
}

Item result_for(const std::string& path, const Value& value, Scope& scope, std::string_view letters) {
  if (letters.size() > 1 || letters.find_first_not_of("xduotfcsaz") != std::string_view::npos) {
    throw Error(fmt::format("Undefined output format \"{}\".", letters));
  }
  Item item = item_for(path, path, value, scope,
                       {.letter = letters.empty() ? '\0' : letters.front(), .names_pointer_type = true});
  if (value.missing.empty() && value.type->size <= kLargestLiteral)
    item.literal = literal_for(spelling_of(*value.type), bytes_of(value, scope));
  return item;
}

void add_members(const Value& value, const std::string& path, Scope& scope, std::vector<Item>& items) {
  for (const Member& member : value.type->members()) {
    const Value part = member_of(value, member, scope);
    if (member.name.empty() && member.type->kind == Kind::kStruct) {
      add_members(part, path, scope, items);
    } else {
      items.push_back(item_for(member.name, path + "." + member.name, part, scope));
    }
  }
}

std::vector<Item> parts_of(const Value& value, const std::string& text, Scope& scope) {
  const std::string path = "(" + text + ")";
  std::vector<Item> items;
  if (value.type->kind == Kind::kPointer) {
    const Value target{.type = value.type->target, .address = Address(integer_of(value, scope))};
    if (target.type->kind != Kind::kStruct) return {item_for("*", "*" + path, target, scope)};
    add_members(target, path, scope, items);
  }
  if (value.type->kind == Kind::kStruct) add_members(value, path, scope, items);
  for (std::uint64_t i = 0; i < std::min(value.type->count, kMostParts); ++i) {
    const std::string index = fmt::format("[{}]", i);
    items.push_back(item_for(index, path + index, element_of(value, i), scope));
  }
  return items;
}

Frame frame_at(const SourceLine& place) {
  return {.function = place.function, .file = place.file, .line = place.line};
}

void add_launch_site(const exec::Origin& child, std::vector<Frame>& frames) {
  const std::size_t first = frames.size();
  for (const program::CodePlace* place = &child.launched_at; place != nullptr && place->instruction != nullptr;
       place = place->caller) {
    for (const Activation& activation :
         FunctionInfo::of(*place->instruction->site->function).at(*place->instruction).activations) {
      // The launch itself is made in a header of CUDA's.
      const bool is_last = place->caller == nullptr && activation.instance == nullptr;
      if (frames.size() > first || activation.is_user || is_last) frames.push_back(frame_at(activation.place));
    }
  }
  if (frames.size() == first) return;
  const unsigned omitted = child.depth - child.ancestor->depth - 1;
  const std::string thread = exec::describe_thread(child.parent_thread, child.parent_block);
  frames[first].heading =
      omitted > 0 ? fmt::format("launched by {}; {} left out after it", thread, counted(omitted, "level"))
                  : fmt::format("launched by {} of grid {}", thread, static_cast<std::uint64_t>(child.ancestor->id));
}

void add_host_frames(hostcode::Stack stack, pid_t thread, std::string_view kernel, std::vector<Frame>& frames) {
  const std::size_t first = frames.size();
  for (const hostcode::Frame& frame : stack.frames()) {
    // An optimised stub is inlined into the host function that has the kernel's own name.
    if (!frame.is_users() || (frames.size() == first && frame.function == kernel)) continue;
    frames.push_back({.function = frame.function,
                      .file = frame.file,
                      .line = frame.line,
                      .host_thread = frame.object.empty() ? 0 : thread});
  }
  if (first > 0 && frames.size() > first) frames[first].heading = "launched by the host";
}

}  // namespace

std::vector<exec::Block*> Scene::blocks() const {
  std::vector<exec::Block*> all;
  for (const exec::Cluster* cluster : clusters) {
    for (unsigned rank = 0; rank < cluster->size(); ++rank) {
      if (!cluster->block(rank).ended()) all.push_back(&cluster->block(rank));
    }
  }
  std::ranges::sort(all, {},
                    [](const exec::Block* block) { return std::pair(block->launch().origin->id, block->rank()); });
  return all;
}

std::optional<Thread> Scene::thread_in(exec::Warp& of, unsigned lane) const {
  // A group's own note of its place may be past an instruction that is under way.
  const bool under_way =
      &of == warp && has_lane(of.running().lanes, lane) && of.frame().function == instruction->site->function;
  return under_way ? Thread::running(of, *instruction, lane) : Thread::resting(of, lane);
}

std::optional<Thread> Scene::find(ThreadId id) const {
  for (const exec::Block* block : blocks()) {
    exec::Warp* candidate = id.thread < block->threads() ? block->warp(id.thread / kWarpSize) : nullptr;
    if (candidate != nullptr && lane_of(*candidate, id)) return thread_in(*candidate, id.thread % kWarpSize);
  }
  return std::nullopt;
}

std::optional<Thread> Scene::first_in(const exec::Block& block) const {
  for (const unsigned index : Lanes(block.live_warps())) {
    exec::Warp* candidate = block.warp(index);
    if (candidate != nullptr && candidate->live() != 0) return thread_in(*candidate, first_lane(candidate->live()));
  }
  return std::nullopt;
}

void Inspector::arrive(Stop& stop) {
  focus_ = stop.thread ? scene_.find(*stop.thread) : std::nullopt;
  if (!focus_ && scene_.warp != nullptr && scene_.warp->running().lanes != 0) {
    focus_ = scene_.thread_in(*scene_.warp, first_lane(scene_.warp->running().lanes));
    stop.frame_number = kUserFrame;
  }
  const std::vector<Frame> frames = backtrace(false);
  if (stop.frame_number >= frames.size()) stop.frame_number = focus_ ? focus_->user_level() : 0;
  if (!frames.empty()) stop.frame = frames[stop.frame_number];
  if (!focus_) return;
  stop.thread = focus_->id();
  stop.depth = static_cast<unsigned>(focus_->levels().size() - stop.frame_number);
  stop.focus = describe_focus(*focus_);
  stop.instruction = describe_instruction(*focus_->frame->code, *focus_->instruction);
}

const Thread& Inspector::focus() const {
  if (!focus_) throw Error("No thread of the device is in focus.");
  return *focus_;
}

Scope Inspector::scope_at(unsigned frame) const {
  const std::vector<Level> levels = focus_ ? focus_->levels() : std::vector<Level>();
  Scope scope = frame < levels.size() ? Scope(scene_.device, focus(), levels[frame]) : Scope(scene_.device);
  scope.before_change = before_change_;
  return scope;
}

std::vector<Frame> Inspector::backtrace(bool with_ancestors) const {
  std::vector<Frame> frames;
  if (!focus_) {
    add_host_frames(scene_.host_stack, gettid(), {}, frames);
    return frames;
  }
  for (const Level& level : focus_->levels()) {
    Frame& frame = frames.emplace_back(frame_at(level.activation->place));
    frame.has_variables = true;
    Scope scope(scene_.device, *focus_, level);
    for (const Variable& variable : level.activation->variables) {
      if (!variable.is_parameter) continue;
      const std::string value = format(scope.value_of(variable), scope, {.scalars_only = true});
      frame.arguments += fmt::format("{}{}={}", frame.arguments.empty() ? "" : ", ", variable.name, value);
    }
  }
  if (!with_ancestors) return frames;
  const exec::Origin* origin = focus_->warp->launch().origin.get();
  for (; origin->ancestor; origin = origin->ancestor.get()) add_launch_site(*origin, frames);
  add_host_frames(origin->host_stack, scene_.device.launching_thread(origin->id),
                  source_name(origin->kernel->function.name()), frames);
  return frames;
}

std::vector<Item> Inspector::variables(unsigned frame, bool parameters) const {
  Scope scope = scope_at(frame);
  if (!scope.thread()) throw Error("This frame shows where a launch was made. Its variables are not kept.");
  if (scope.level().info->module() == nullptr)
    throw Error(fmt::format("No symbol table info available. {}", scope.level().info->how_to_get_variables()));
  std::vector<Item> items;
  for (const Variable& variable : scope.level().activation->variables) {
    if (variable.is_parameter == parameters && &scope.latest_version_of(variable) == &variable)
      items.push_back(item_for(variable.name, variable.name, scope.value_of(variable), scope));
  }
  return items;
}

std::vector<Item> Inspector::registers(const Request& request) const {
  Scope scope = scope_at(request.frame);
  if (!scope.thread()) throw Error("This frame has no registers.");
  std::vector<std::string> wanted = scope.register_names();
  wanted.insert(wanted.begin(), "$pc");
  if (!request.text.empty()) wanted = {"$" + request.text.substr(request.text.find_first_of("$%") == 0 ? 1 : 0)};
  std::vector<Item> items;
  for (const std::string& name : wanted) {
    std::optional<Value> value = scope.find(name);
    if (!value) throw Error(fmt::format("Invalid register `{}'", request.text));
    Item& item = items.emplace_back(item_for((name == "$pc" ? "" : "%") + name.substr(1), name, *value, scope));
    if (value->type->kind == Kind::kFloat) value->type = &integer_type(value->type->size, false);
    item.literal = format(*value, scope, {.letter = 'x'});
  }
  return items;
}

// Each lane is asked in its own frame of the selected function, wherever it stands in it.
std::vector<Item> Inspector::across_lanes(const Request& request) const {
  const Expression expression = parse_expression(request.text);
  Scope own = scope_at(request.frame);
  result_for(request.text, evaluate(expression, own), own, request.letters);  // so that a mistake is told once
  if (!own.thread()) throw Error("This frame has no lanes.");
  std::vector<Item> items;
  for (const unsigned lane : Lanes(focus().warp->live())) {
    Item& item = items.emplace_back(Item{.name = std::to_string(lane), .value = "<in another function>"});
    const std::optional<Thread> thread = scene_.thread_in(*focus().warp, lane);
    for (const Level& level : thread ? thread->levels() : std::vector<Level>()) {
      if (level.frame != own.level().frame || level.activation->instance != own.level().activation->instance) continue;
      Scope scope(scene_.device, *thread, level);
      scope.before_change = before_change_;
      try {
        item.value = result_for(request.text, evaluate(expression, scope), scope, request.letters).value;
      } catch (const Error& error) {
        item.value = fmt::format("<error: {}>", error.what());
      }
    }
  }
  return items;
}

std::vector<Item> Inspector::names(unsigned frame) const {
  std::vector<Item> items = {{"threadIdx"}, {"blockIdx"}, {"blockDim"}, {"gridDim"}, {"warpSize"}};
  if (const Scope scope = scope_at(frame); scope.thread()) {
    for (const Variable& variable : scope.level().activation->variables) items.push_back({variable.name});
  }
  for (const program::Unit* unit : scene_.device.units()) {
    for (const ptx::Variable& variable : unit->module().variables) items.push_back({source_name(variable.name)});
  }
  return items;
}

std::optional<Item> Inspector::returned_value() const {
  const exec::Frame& frame = *focus().frame;
  if (focus().instruction == frame.code->instructions.data()) return std::nullopt;
  const program::Instruction* call = focus().instruction - 1;
  if (call->kind != isa::Kind::kCall) return std::nullopt;
  const program::Call& form = frame.code->calls[call->target];
  if (form.callee == nullptr || !form.callee->is_defined() || form.results.size() != 1) return std::nullopt;
  const FunctionInfo& callee = FunctionInfo::of(*form.callee);
  if (callee.entry() == nullptr) return std::nullopt;
  const Type& type = callee.module()->type_of(*callee.entry());
  if (type.size > form.results.front().size) return std::nullopt;
  const Span result{focus().warp->local_memory(),
                    std::uint64_t{frame.local_base} + frame.code->callee_offset + form.results.front().offset,
                    type.size, focus().lane};
  Scope scope = scope_at(0);
  return result_for("", {.type = &type, .bytes = result.read()}, scope, "");
}

Reply Inspector::answer_about_value(const Request& request) const {
  const Expression expression = parse_expression(request.text);
  Scope scope = scope_at(request.frame);
  if (request.verb != Verb::kEvaluate) scope.before_change = nullptr;
  if (request.verb == Verb::kWhatIs) return {.text = type_of(expression, scope).name};
  if (request.verb == Verb::kFullType) return {.text = describe_in_full(type_of(expression, scope))};
  if (request.verb == Verb::kWatchTarget) return {.target = target_of(expression, scope)};
  const Value value = evaluate(expression, scope);
  if (request.verb == Verb::kSubject) return {.subject = subject_for(request.text, value, scope)};
  if (request.verb == Verb::kParts) return {.items = parts_of(value, request.text, scope)};
  if (request.verb == Verb::kEvaluate) return {.items = {result_for(request.text, value, scope, request.letters)}};
  Address address =
      value.type->kind == Kind::kStruct && value.address ? *value.address : Address(integer_of(value, scope));
  std::string text = examine(address, request.letters, scope);
  return {.text = std::move(text), .items = {{.literal = fmt::format("{:#x}", address.value())}}};
}

Reply Inspector::answer(const Request& request) {
  if (request.thread) {
    const std::optional<Thread> thread = scene_.find(*request.thread);
    if (!thread) throw Error("That thread has exited.");
    focus_ = thread;
  }
  switch (request.verb) {
    case Verb::kAcrossLanes:
      return {.items = across_lanes(request)};
    case Verb::kLocals:
    case Verb::kArguments:
      return {.items = variables(request.frame, request.verb == Verb::kArguments)};
    case Verb::kRegisters:
      return {.items = registers(request)};
    case Verb::kNames:
      return {.items = names(request.frame)};
    case Verb::kDisassemble:
      return {.text = disassemble(focus().levels()[std::min<std::size_t>(request.frame, focus().levels().size() - 1)],
                                  request.letters)};
    case Verb::kBacktrace:
      return {.frames = backtrace(true)};
    case Verb::kFocus: {
      Stop stop{.thread = choose_thread(scene_, focus_, request.text).id(), .frame_number = kUserFrame};
      arrive(stop);
      return {.stop = std::move(stop)};
    }
    case Verb::kGrids:
      return {.text = list_grids(scene_, focus_)};
    case Verb::kBlocks:
      return {.text = list_blocks(scene_, focus_)};
    case Verb::kWarps:
      return {.text = list_warps(scene_, focus())};
    case Verb::kLanes:
      return {.text = list_lanes(scene_, focus())};
    case Verb::kPipelines:
      return {.text = list_pipelines(focus())};
    case Verb::kTensorMemory:
      return {.text = list_tensor_memory(focus(), request.text)};
    case Verb::kThreads:
      return {.items = list_threads(scene_, focus_)};
    case Verb::kDevices:
      return {.text = describe_device(focus())};
    case Verb::kSubject:
      if (request.target) return {.subject = subject_for(request.text, *request.target)};
      return answer_about_value(request);
    case Verb::kBeginStep:
      return {.step = begin_step(request.step.motion, focus(), request.frame)};
    default:
      return answer_about_value(request);
  }
}

}  // namespace margay::debug
