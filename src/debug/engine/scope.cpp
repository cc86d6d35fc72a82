#include "debug/engine/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/diagnostics.h"
#include "debug/symbols/declarations.h"
#include "exec/generic_address.h"
#include "exec/special_registers.h"

namespace margay::debug {
namespace {

using dwarf::Location;
using Register = program::Code::Register;

constexpr std::string_view kGone = "optimized out";
constexpr std::string_view kUnassigned = "not assigned yet";
// Constants that are declared in terms of others. Only a cycle goes deeper.
constexpr unsigned kDeepestDeclaration = 8;

Value value_of_shape(Dim3 shape) {
  static const Type& kDim3 = builtin_type("dim3");
  return {.type = &kDim3, .bytes = std::string(reinterpret_cast<const char*>(&shape), sizeof shape)};
}

// PTX keeps only the width, and whether it is a float.
const Type& type_for(ptx::Type type) {
  if (type == ptx::Type::kPred) return builtin_type("bool");
  if (type == ptx::Type::kF32 || type == ptx::Type::kF64)
    return builtin_type(type == ptx::Type::kF32 ? "float" : "double");
  const unsigned size = ptx::size_of(type);
  return size > 8 ? array_of(builtin_type("unsigned long"), size / 8) : builtin_type(fmt::format("int{}_t", 8 * size));
}

// Only with -G does a register keep its row while it is not live.
bool has_value(const Level& level, const Register& reg) {
  const std::uint32_t index = level.frame->code->index_of(*level.instruction);
  return reg.live_from < index && (index <= reg.live_to || level.info->module() != nullptr) &&
         can_trust(*level.frame, *level.instruction, reg.row);
}

}  // namespace

std::optional<Value> Scope::find(std::string_view name) {
  if (thread_) {
    if (name.starts_with('$')) return find_register(name.substr(1));
    for (const Variable& variable : level_.activation->variables) {
      if (variable.name == name) return value_of(latest_version_of(variable));
    }
    if (std::optional<Value> value = find_predefined(name)) return value;
  }
  for (const program::Unit* unit : units()) {
    if (std::optional<Value> value = find_global(*unit, name)) return value;
  }
  const std::optional<Expression> declared = find_declared(name);
  if (!declared) return std::nullopt;
  try {
    Scope inner = *this;
    ++inner.declarations_deep_;
    Value value = evaluate(*declared, inner);
    return Value{.type = value.type, .bytes = bytes_of(value, inner)};
  } catch (const Error&) {
    return std::nullopt;  // it is a type, or calls a function
  }
}

std::optional<Expression> Scope::find_declared(std::string_view name) const {
  if (!thread_ || declarations_deep_ == kDeepestDeclaration) return std::nullopt;
  try {
    return parse_expression(declared_as(level_.activation->place, name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<const program::Unit*> Scope::units() const {
  std::vector<const program::Unit*> all = device_.units();
  if (thread_)
    std::partition(all.begin(), all.end(), [&](const auto* unit) { return unit == &level_.frame->function->unit(); });
  return all;
}

const Type* Scope::find_type(std::string_view name) {
  if (const std::optional<Expression> declared = find_declared(name)) {
    Scope inner = *this;
    ++inner.declarations_deep_;
    if (declared->kind == Expression::Kind::kType) return &type_of(*declared, inner);
    const Type* const builtin = find_builtin_type(declared->text);
    if (declared->kind == Expression::Kind::kName)
      return builtin != nullptr ? builtin : inner.find_type(declared->text);
  }
  for (const program::Unit* unit : units()) {
    ModuleInfo* info = info_of(unit->module());
    if (const Type* type = info != nullptr ? info->find_type(name) : nullptr) return type;
  }
  return nullptr;
}

std::string Scope::explain_absence(std::string_view name) {
  std::string text = Context::explain_absence(name);
  if (!thread_) return text + " Only global variables can be seen from this frame.";
  return level_.info->module() != nullptr ? text : fmt::format("{} {}", text, level_.info->how_to_get_variables());
}

std::optional<Value> Scope::find_predefined(std::string_view name) const {
  const exec::Warp& warp = *thread_->warp;
  const auto number = [](std::uint64_t value) { return make_value(integer_type(4, true), value); };
  if (name == "threadIdx") return value_of_shape(warp.thread_index(thread_->lane));
  if (name == "blockIdx") return value_of_shape(warp.block().index());
  if (name == "blockDim") return value_of_shape(warp.launch().shape().block);
  if (name == "gridDim") return value_of_shape(warp.launch().shape().grid);
  if (name == "clusterIdx") return value_of_shape(warp.block().cluster().index());
  if (name == "clusterDim") return value_of_shape(warp.block().cluster().shape());
  if (name == "warpSize") return number(kWarpSize);
  return std::nullopt;
}

std::optional<Value> Scope::find_register(std::string_view name) {
  const auto number = [](std::uint64_t value) { return make_value(integer_type(8, true), value); };
  if (name == "pc") return number(level_.frame->code->index_of(*level_.instruction));
  if (name == "lane") return number(thread_->lane);
  if (name == "warp") return number(thread_->warp->index());
  if (name == "thread") return number(thread_->id().thread);
  if (name == "block") return number(thread_->id().block);
  if (name == "grid") return number(thread_->id().grid);
  if (name == "depth") return number(thread_->warp->launch().origin->depth);
  const std::string written = "%" + std::string(name);
  const Register* reg = level_.info->find_register(written);
  if (reg == nullptr) reg = level_.info->find_register(name);
  if (reg != nullptr) {
    const Type& type = type_for(reg->type);
    return has_value(level_, *reg) ? in_registers(type, {reg}) : Value{.type = &type, .missing = kGone};
  }
  const auto read_axis = [&](std::string_view axis) -> std::optional<std::uint64_t> {
    const auto special = program::special_register_named(written, axis);
    if (!special || program::is_clock(special->special)) return std::nullopt;
    return exec::read_special(*thread_->warp, *special, thread_->lane);
  };
  if (const auto scalar = read_axis("")) return number(*scalar);
  if (!read_axis("x")) return std::nullopt;
  const auto axis = [&](std::string_view which) { return static_cast<std::uint32_t>(read_axis(which).value_or(0)); };
  return value_of_shape({axis("x"), axis("y"), axis("z")});
}

std::vector<std::string> Scope::register_names() const {
  std::vector<std::string> names;
  for (const Register& reg : level_.frame->code->registers) {
    const bool live = has_value(level_, reg) && level_.frame->code->index_of(*level_.instruction) <= reg.live_to;
    if (live) names.push_back("$" + reg.name.substr(reg.name.starts_with('%') ? 1 : 0));
  }
  return names;
}

std::optional<Value> Scope::find_global(const program::Unit& unit, std::string_view name) const {
  const auto at = [&](const Type& type, std::string_view symbol, std::uint64_t offset) -> std::optional<Value> {
    const program::Symbol* found = unit.find(symbol);
    const std::optional<Address> address = found != nullptr ? address_of(*found) : std::nullopt;
    return address ? std::optional(Value{.type = &type, .address = *address + offset}) : std::nullopt;
  };
  if (ModuleInfo* info = info_of(unit.module())) {
    if (const dwarf::Entry* entry = info->find_global(name)) {
      for (const dwarf::LocationRange& range : info->dwarf().locations(*entry)) {
        const Location& location = range.location;
        if (location.kind == Location::Kind::kConstant) return make_value(info->type_of(*entry), location.number);
        if (auto value = at(info->type_of(*entry), location.name, location.number)) return value;
      }
    }
    const auto [type, number] = info->find_enumerator(name);
    return type != nullptr ? std::optional(make_value(*type, number)) : std::nullopt;
  }
  for (const ptx::Variable& variable : unit.module().variables) {
    if (!name_matches(source_name(variable.name), name)) continue;
    const Type& element = variable.type == ptx::Type::kB8 ? builtin_type("unsigned char") : type_for(variable.type);
    return at(variable.size() == element.size ? element : array_of(element, variable.size() / element.size),
              variable.name, 0);
  }
  return std::nullopt;
}

std::optional<Address> Scope::address_of(const program::Symbol& symbol) const {
  if (const auto* global = std::get_if<const program::GlobalVariable*>(&symbol)) {
    return (*global)->allocation ? std::optional((*global)->allocation->address) : std::nullopt;
  }
  const auto* shared = std::get_if<const program::SharedVariable*>(&symbol);
  if (shared == nullptr || !thread_) return std::nullopt;
  const program::SharedLayout& layout = thread_->warp->launch().kernel().shared;
  if ((*shared)->dynamic) return thread_->shared_address(layout.dynamic_offset);
  for (const auto& [variable, offset] : layout.placements) {
    if (variable == *shared) return thread_->shared_address(offset);
  }
  return std::nullopt;
}

std::optional<Address> Scope::address_in_frame(std::string_view symbol) const {
  const exec::Frame& frame = *level_.frame;
  const program::Function& function = *frame.function;
  if (const auto slot = frame.code->local_variables.find(symbol); slot != frame.code->local_variables.end()) {
    return thread_->local_address(frame.local_base + slot->second.offset);
  }
  const std::vector<ptx::Variable>& parameters = function.syntax().parameters;
  const auto parameter = std::ranges::find(parameters, symbol, &ptx::Variable::name);
  if (parameter != parameters.end() && function.syntax().is_kernel) {
    return Address(exec::window_of(ptx::Space::kParam, thread_->warp->block().tag()) +
                   function.kernel()->parameters[parameter - parameters.begin()].offset);
  }
  if (const ptx::Variable* inner = level_.info->find_inner_variable(symbol)) {
    const bool is_static = inner->space != ptx::Space::kParam && inner->space != ptx::Space::kReg;
    return is_static ? address_of(function.unit().program().inner_variable(function.unit(), *inner)) : std::nullopt;
  }
  const program::Symbol* outer = function.unit().find(symbol);
  return outer != nullptr ? address_of(*outer) : std::nullopt;
}

const Variable& Scope::latest_version_of(const Variable& variable) {
  const auto is_version = [&](const Variable& other) {
    return other.name == variable.name && other.entry->parent == variable.entry->parent;
  };
  const std::vector<Variable>& all = level_.activation->variables;
  const Variable& first = *std::ranges::find_if(all, is_version);
  if (std::ranges::count_if(all, is_version) == 1) return first;
  const auto is_made = [&](const Variable& other) { return is_version(other) && value_of(other).missing.empty(); };
  const auto latest = std::find_if(all.rbegin(), all.rend(), is_made);
  return latest != all.rend() ? *latest : first;
}

Value Scope::value_of(const Variable& variable) {
  const Type& type = level_.info->module()->type_of(*variable.entry);
  const Holders& holders = level_.info->holders_of(*variable.entry);
  std::vector<const Register*> registers;
  for (const Location* location : holders.at(level_.point->statement)) {
    if (location->kind == Location::Kind::kConstant) return make_value(type, location->number);
    if (location->kind == Location::Kind::kSymbol) {
      if (const auto address = address_in_frame(location->name))
        return {.type = &type, .address = *address + location->number};
    }
    const Register* reg =
        location->kind == Location::Kind::kRegister ? level_.info->find_register(location->name) : nullptr;
    const bool fits = reg != nullptr && type.size <= std::max(ptx::size_of(reg->type), 1U);
    if (fits && can_trust(*level_.frame, *level_.instruction, reg->row)) registers.push_back(reg);
  }
  if (!registers.empty()) return in_registers(type, std::move(registers));
  return {.type = &type, .missing = holders.is_assigned_later(level_.point->statement) ? kUnassigned : kGone};
}

Value Scope::in_registers(const Type& type, std::vector<const Register*> registers) {
  const auto cell = [base = level_.frame->registers.data(), lane = thread_->lane](const Register& reg) {
    return reg.row.row<char>(base) + (std::size_t{lane} * reg.row.lane_bytes());
  };
  const Register& first = *registers.front();
  Value value{.type = &type, .bytes = std::string(cell(first), type.size)};
  if (first.type == ptx::Type::kPred) value = make_value(type, *cell(first) != 0 ? 1 : 0);
  value.register_byte = first.row.register_offset();
  value.store = [this, cell, all = std::move(registers)](std::string_view bytes) {
    allow_change();
    for (const Register* reg : all) {
      if (reg->type == ptx::Type::kPred) {
        std::memset(cell(*reg), bytes.front() != 0 ? -1 : 0, reg->row.lane_bytes());
      } else {
        bytes.copy(cell(*reg), bytes.size());
      }
    }
  };
  return value;
}

bool Scope::lie_together(Address a, Address b) const {
  const memory::AllocationPtr allocation = device_.space().find(a);
  return allocation && allocation->contains(b, 1);
}

std::vector<std::string> Scope::globals_near(Address address) const {
  std::vector<std::string> names;
  const memory::AllocationPtr allocation = device_.space().find(address);
  if (allocation && is_variable(allocation->kind)) names.push_back(source_name(allocation->name));
  if (!thread_ || exec::space_of(address.value()) != ptx::Space::kShared) return names;
  for (const ptx::Variable& variable : level_.frame->function->unit().module().variables) {
    if (variable.space == ptx::Space::kShared) names.push_back(source_name(variable.name));
  }
  return names;
}

std::string Scope::read(Address address, std::uint64_t size) {
  return Span::locate(device_.space(), thread_ ? &*thread_ : nullptr, address, size).read();
}

void Scope::write(Address address, std::string_view bytes) {
  if (exec::space_of(address.value()) == ptx::Space::kParam) {
    throw Error("This parameter is shared by the whole grid, and cannot be changed.");
  }
  const Span span = Span::locate(device_.space(), thread_ ? &*thread_ : nullptr, address, bytes.size());
  if (span.allocation && span.allocation->read_only && span.allocation->kind != memory::Kind::kConstantVariable) {
    throw Error("That memory is read-only.");
  }
  allow_change();
  span.write(bytes);
}

void Scope::allow_change() const {
  if (!before_change) throw Error("A condition cannot assign. To compare, write ==.");
  before_change();
}

}  // namespace margay::debug
