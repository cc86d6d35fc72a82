#include "debug/symbols/function_info.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "hostcode/user_code.h"
#include "program/source.h"

namespace margay::debug {
namespace {

using dwarf::At;
using dwarf::Tag;

struct Cache {
  Mutex mutex;
  std::map<const ptx::Module*, std::unique_ptr<ModuleInfo>> modules MARGAY_GUARDED_BY(mutex);
  std::unordered_map<const program::Function*, std::unique_ptr<FunctionInfo>> functions MARGAY_GUARDED_BY(mutex);
  std::map<std::tuple<const ptx::Module*, std::string, unsigned>, unsigned> nearest_lines MARGAY_GUARDED_BY(mutex);
};

Cache& cache() {
  static auto* const instance = new Cache;  // never destroyed: kernels may run during exit
  return *instance;
}

unsigned nearest_line(const ptx::Module& module, const LineSpec& spec) {
  const Lock lock(cache().mutex);
  const auto [found, added] = cache().nearest_lines.try_emplace({&module, spec.file, spec.line});
  if (added) found->second = spec.find_line(module).value_or(SourceLine{}).line;
  return found->second;
}

// Where the first line's own code ends, which with -G copies the parameters to their variables.
std::size_t find_prologue_end(const ptx::Body& body) {
  for (std::size_t i = 0; i < body.statements.size(); ++i) {
    const auto* instruction = std::get_if<ptx::Instruction>(&body.statements[i]);
    if (instruction == nullptr || !instruction->location) continue;
    const ptx::Location& first = body.locations.front();
    const ptx::Location& here = body.locations[*instruction->location];
    if (here.line != 0 && (here.line != first.line || here.column != first.column)) return i;
  }
  return 0;
}

}  // namespace

ModuleInfo* info_of(const ptx::Module& module) {
  if (!module.debug) return nullptr;
  const Lock lock(cache().mutex);
  const auto [found, added] = cache().modules.try_emplace(&module);
  try {
    if (added) found->second = std::make_unique<ModuleInfo>(module);
  } catch (const Error& error) {
    remark(fmt::format("{}; variables cannot be shown", error.what()));
  }
  return found->second.get();
}

FunctionInfo& FunctionInfo::of(const program::Function& function) {
  Cache& known = cache();
  Lock lock(known.mutex);
  if (const auto found = known.functions.find(&function); found != known.functions.end()) return *found->second;
  lock.unlock();
  auto info = std::make_unique<FunctionInfo>(function);
  lock.lock();
  return *known.functions.emplace(&function, std::move(info)).first->second;
}

FunctionInfo::FunctionInfo(const program::Function& function)
    : function_(function),
      code_(function.code()),
      flow_(function.body()),
      module_(info_of(function.unit().module())),
      prologue_end_(find_prologue_end(function.body())),
      points_(code_.instructions.size()) {
  const std::vector<ptx::Statement>& statements = function.body().statements;
  for (std::size_t i = 0; i < statements.size(); ++i) {
    if (const auto* instruction = std::get_if<ptx::Instruction>(&statements[i])) statements_[instruction] = i;
    const auto* label = std::get_if<ptx::Label>(&statements[i]);
    if (label != nullptr && module_ != nullptr && entry_ == nullptr) entry_ = module_->function_at(label->name);
  }
  for (const program::Code::Register& reg : code_.registers) registers_.emplace(reg.name, &reg);
}

const Point& FunctionInfo::at(const program::Instruction& instruction) {
  std::unique_ptr<Point>& point = points_[code_.index_of(instruction)];
  if (!point) point = std::make_unique<Point>(describe(instruction));
  return *point;
}

Point FunctionInfo::describe(const program::Instruction& instruction) const {
  // What lowering adds belongs with the written instruction before it.
  const program::Instruction* anchor = &instruction;
  while (anchor->site->written == nullptr && anchor != code_.instructions.data()) --anchor;
  const ptx::Instruction* written = anchor->site->written;
  const auto statement = statements_.find(written);
  Point point{.statement = statement != statements_.end() ? statement->second : 0};

  const ptx::Body& body = function_.body();
  const ptx::Location* location =
      written != nullptr && written->location ? &body.locations[*written->location] : nullptr;
  point.can_stop = instruction.site->first_of_written && point.statement >= prologue_end_ && location != nullptr &&
                   location->line != 0;
  const std::vector<program::SourceFrame> frames = program::source_frames(*anchor);
  if (entry_ != nullptr) {
    point.activations.push_back({.place = {.function = frames.back().function}});
    add_scopes(*entry_, point.statement, point.activations);
    std::ranges::reverse(point.activations);
    point.activations.front().place.file = frames.front().file;
    point.activations.front().place.line = frames.front().line;
  } else {
    for (const program::SourceFrame& frame : frames) {
      location = location != nullptr && location->inlined_at ? &body.locations[*location->inlined_at] : nullptr;
      point.activations.push_back({.place = {frame.file, frame.line, frame.function}, .instance = location});
    }
  }
  for (Activation& activation : point.activations) {
    activation.is_user = !activation.place.file.empty() && hostcode::is_user_file(activation.place.file);
  }
  return point;
}

void FunctionInfo::add_scopes(const dwarf::Entry& scope, std::size_t statement,
                              std::vector<Activation>& outermost_first) const {
  const dwarf::Info& dwarf = module_->dwarf();
  std::vector<const dwarf::Entry*> declared = scope.children;
  std::erase_if(declared, [&](const dwarf::Entry* child) {
    return (child->tag != Tag::kVariable && child->tag != Tag::kParameter) || dwarf.text(*child, At::kName).empty();
  });
  if (scope.tag == Tag::kBlock) {
    std::ranges::sort(declared, {}, [&](const dwarf::Entry* each) {
      return std::pair(dwarf.number(*each, At::kDeclarationLine), each->offset);
    });
  }
  std::vector<Variable>& variables = outermost_first.back().variables;
  auto position = variables.begin();
  for (const dwarf::Entry* each : declared) {
    position = 1 + variables.insert(position, {std::string(unqualified(module_->name_of(*each))), each,
                                               each->tag == Tag::kParameter});
  }

  for (const dwarf::Entry* child : scope.children) {
    if (child->tag != Tag::kBlock && child->tag != Tag::kInlinedCall) continue;
    const std::size_t begin = flow_.position_of(dwarf.label(*child, At::kLowPc), 0);
    const std::size_t end = flow_.position_of(dwarf.label(*child, At::kHighPc), SIZE_MAX);
    if (statement < begin || statement >= end) continue;
    if (child->tag == Tag::kBlock) {
      add_scopes(*child, statement, outermost_first);
      continue;
    }
    const auto& files = function_.unit().module().files;
    const auto file = files.find(static_cast<std::uint32_t>(dwarf.number(*child, At::kCallFile).value_or(0)));
    SourceLine& call = outermost_first.back().place;
    call.file = file != files.end() ? hostcode::normal_path(file->second) : "";
    call.line = static_cast<unsigned>(dwarf.number(*child, At::kCallLine).value_or(0));
    outermost_first.push_back({.place = {.function = module_->name_of(*child)}, .instance = child});
    add_scopes(*child, statement, outermost_first);
    return;
  }
}

std::vector<const program::Instruction*> FunctionInfo::in_written_order() const {
  std::vector<const program::Instruction*> all;
  for (const program::Instruction& instruction : code_.instructions) {
    if (instruction.site->first_of_written && instruction.site->written != nullptr) all.push_back(&instruction);
  }
  std::ranges::sort(all, {}, [](const program::Instruction* each) { return each->site->written; });
  return all;
}

std::vector<FunctionInfo::Match> FunctionInfo::find(const LineSpec& spec) {
  return spec.function.empty() ? find_line(spec) : find_function(spec);
}

// With -G a line has one copy, and one more for each inlined call. The optimiser also copies lines, so there each
// straight run of code may have its own.
std::vector<FunctionInfo::Match> FunctionInfo::find_line(const LineSpec& spec) {
  const unsigned line = nearest_line(function_.unit().module(), spec);
  if (line == 0) return {};
  const ptx::Body& body = function_.body();
  if (std::ranges::count(body.locations, line, &ptx::Location::line) == 0) return {};
  const auto is_label = [](const ptx::Statement& each) { return std::holds_alternative<ptx::Label>(each); };

  std::vector<Match> found;
  std::set<const void*> instances;
  std::size_t previous = 0;
  for (const program::Instruction* instruction : in_written_order()) {
    const Point& point = at(*instruction);
    if (entry_ == nullptr && std::any_of(&body.statements[previous], &body.statements[point.statement], is_label))
      instances.clear();
    previous = point.statement;
    if (!point.can_stop) continue;
    for (unsigned level = 0; level < point.activations.size(); ++level) {
      const Activation& activation = point.activations[level];
      if (activation.place.line != line || !spec.names_file(activation.place.file)) continue;
      if (instances.insert(activation.instance).second) found.push_back({code_.index_of(*instruction), level});
    }
  }
  const auto& files = function_.unit().module().files;
  const auto file = files.find(body.locations.front().file);
  const bool is_heading = body.locations.front().line == line && file != files.end() && spec.names_file(file->second);
  return found.empty() && is_heading ? find_function({.function = std::string(function_.name())}) : found;
}

std::vector<FunctionInfo::Match> FunctionInfo::find_function(const LineSpec& spec) {
  const bool is_named = spec.names_function(function_.syntax());
  const std::vector<const program::Instruction*> instructions = in_written_order();
  if (is_named) {
    const auto first = std::ranges::find_if(instructions, [&](const auto* each) { return at(*each).can_stop; });
    // An optimised function may branch before its first line.
    const bool straight =
        first != instructions.end() && std::none_of(instructions.begin(), first, [](const auto* each) {
          return each->kind == isa::Kind::kBranch && each->guard != program::Instruction::kUnguarded;
        });
    const program::Instruction& start = straight ? **first : code_.instructions.front();
    return {{code_.index_of(start), static_cast<unsigned>(at(start).activations.size() - 1)}};
  }
  std::vector<Match> found;
  std::set<const void*> instances = {nullptr};
  for (const program::Instruction* instruction : instructions) {
    const Point& point = at(*instruction);
    for (unsigned level = 0; level < point.activations.size(); ++level) {
      const Activation& activation = point.activations[level];
      if (!point.can_stop || !instances.insert(activation.instance).second) continue;
      if (name_matches(activation.place.function, spec.function))
        found.push_back({code_.index_of(*instruction), level});
    }
  }
  return found;
}

const Holders& FunctionInfo::holders_of(const dwarf::Entry& variable) {
  const auto found = holders_.find(&variable);
  if (found != holders_.end()) return found->second;
  std::vector<dwarf::LocationRange> ranges = module_->dwarf().locations(variable);
  // Numba zeroes every variable first, and says where an argument is only some way into the first line.
  if (variable.tag == Tag::kParameter && is_python() && ranges.size() > 1 && is_only_ever_zero(ranges[0].location))
    ranges[0].location = ranges[1].location;
  return holders_.try_emplace(&variable, flow_, ranges).first->second;
}

bool FunctionInfo::is_only_ever_zero(const dwarf::Location& location) const {
  const program::Code::Register* const reg = find_register(location.name);
  return reg != nullptr && std::ranges::all_of(code_.instructions, [&](const program::Instruction& each) {
           if (each.result_count == 0 || each.operands[0].register_offset() != reg->row.register_offset()) return true;
           return each.site->operation.op == isa::Op::kMov && each.source_count() == 1 &&
                  !each.source(0).is_register() && each.source(0).get(nullptr, 0) == 0;
         });
}

bool FunctionInfo::is_python() const {
  const std::vector<ptx::Location>& locations = function_.body().locations;
  const auto& files = function_.unit().module().files;
  const auto file = locations.empty() ? files.end() : files.find(locations.front().file);
  return file != files.end() && file->second.ends_with(".py");
}

std::string_view FunctionInfo::how_to_get_variables() const {
  if (!is_python()) return "Build with -G to see variables.";
  return "To see variables, give Numba's cuda.jit debug=True and opt=False, or for Triton set "
         "LLVM_EXTRACT_DI_LOCAL_VARIABLES=1.";
}

const program::Code::Register* FunctionInfo::find_register(std::string_view name) const {
  const auto found = registers_.find(name);
  return found != registers_.end() ? found->second : nullptr;
}

const ptx::Variable* FunctionInfo::find_inner_variable(std::string_view name) const {
  for (const ptx::Statement& statement : function_.body().statements) {
    const auto* variable = std::get_if<ptx::Variable>(&statement);
    if (variable != nullptr && variable->name == name) return variable;
  }
  return nullptr;
}

}  // namespace margay::debug
