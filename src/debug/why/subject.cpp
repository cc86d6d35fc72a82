#include "debug/why/subject.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "base/diagnostics.h"
#include "debug/values/format.h"
#include "exec/generic_address.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

std::optional<ptx::Type> number_type_of(const Type& type) {
  if (type.stands_for != nullptr) return number_type_of(*type.stands_for);
  if (type.kind == Kind::kFloat) return type.size == 4 ? ptx::Type::kF32 : ptx::Type::kF64;
  if (is_real(type) && type.size == 2) return type.name == "__half" ? ptx::Type::kF16 : ptx::Type::kBf16;
  if (!type.is_integral() && type.kind != Kind::kPointer && !is_real(type)) return std::nullopt;
  if (type.size > sizeof(std::uint64_t)) return std::nullopt;
  return ptx::type_named(fmt::format("{}{}", type.is_signed ? 's' : 'u', 8 * type.size));
}

// PTX leaves the sign of most integers open, and a small negative number is likelier than a huge one.
Value as_value(ptx::Type type, std::uint64_t bits) {
  using enum ptx::Type;
  if (type == kPred) return make_value(builtin_type("bool"), bits != 0 ? 1 : 0);
  if (type == kF32 || type == kF64) return make_value(builtin_type(type == kF32 ? "float" : "double"), bits);
  if (ptx::is_float(type))
    return make_value(builtin_type(isa::element_of(type) == kF16 ? "__half" : "__nv_bfloat16"), bits);
  const unsigned size = std::min(ptx::size_of(type), 8U);
  return make_value(builtin_type(fmt::format("{}int{}_t", ptx::is_unsigned(type) ? "u" : "", 8 * size)), bits);
}

bool is_pair(ptx::Type type) {
  return isa::element_of(type) != type;
}

std::uint64_t without_tag(std::uint64_t generic) {
  const ptx::Space space = exec::space_of(generic);
  return space == ptx::Space::kGlobal ? generic : exec::window_of(space, 0) + static_cast<std::uint32_t>(generic);
}

// Adds to a value's path the way down to `size` bytes at `offset` in it, such as ".end" or "[2].x".
MemoryName path_into(const Type& type, std::uint64_t offset, std::uint64_t size, const std::string& path) {
  if (type.kind == Kind::kArray && type.target->size > 0) {
    const std::uint64_t stride = type.target->size;
    return path_into(*type.target, offset % stride, size, fmt::format("{}[{}]", path, offset / stride));
  }
  if (type.kind != Kind::kStruct || is_real(type))
    return {path, type.size == size ? number_type_of(type) : std::nullopt};
  for (const Member& member : type.members()) {
    const bool holds = offset >= member.offset && offset + size <= member.offset + member.type->size;
    if (!holds || member.type == &type) continue;
    const char* const dot = path.empty() || member.name.empty() ? "" : ".";
    return path_into(*member.type, offset - member.offset, size, path + dot + member.name);
  }
  return {path};
}

// The variable or the pointer that lies nearest below an address.
class Namer {
 public:
  Namer(Scope& scope, std::uint64_t address, std::uint64_t size) : scope_(scope), address_(address), size_(size) {}

  void consider(const std::string& name, const Value& variable) {
    if (!variable.missing.empty()) return;
    const Value value = as_plain_array(referent(variable, scope_), scope_);
    const Type& type = *value.type;
    if (value.address) {
      const std::uint64_t offset = address_ - without_tag(value.address->value());
      const bool has_no_bound = type.kind == Kind::kArray && type.count == 0;
      if (offset < type.size) return offer(0, path_into(type, offset, size_, name));
      if (has_no_bound) consider_pointer(name, *type.target, value.address->value());
    }
    if (type.kind == Kind::kPointer) consider_pointer(name, *type.target, integer_of(value, scope_));
  }

  const MemoryName& best() const { return best_; }

 private:
  void consider_pointer(const std::string& name, const Type& target, std::uint64_t pointer) {
    const std::uint64_t start = without_tag(pointer);
    if (start > address_ || exec::space_of(start) != exec::space_of(address_) || target.size == 0) return;
    const std::uint64_t offset = address_ - start;
    // Allocations lie far apart, but one thread's variables do not.
    if (exec::space_of(start) == ptx::Space::kLocal && offset >= target.size) return;
    if (exec::space_of(start) == ptx::Space::kGlobal && !scope_.lie_together(Address(start), Address(address_))) return;
    const std::string path = name == "this" ? "" : fmt::format("{}[{}]", name, offset / target.size);
    offer(offset + 1, path_into(target, offset % target.size, size_, path));
  }

  void offer(std::uint64_t distance, MemoryName name) {
    if (distance >= distance_) return;
    distance_ = distance;
    best_ = std::move(name);
  }

  Scope& scope_;
  std::uint64_t address_;
  std::uint64_t size_;
  std::uint64_t distance_ = UINT64_MAX;
  MemoryName best_;
};

Subject number_named(const std::string& name, const Type& type) {
  const std::optional<ptx::Type> number = number_type_of(type);
  if (!number) throw Error(fmt::format("{} is no single number. Ask about one of its members or elements.", name));
  return {.name = name, .type = *number};
}

}  // namespace

Subject subject_for(const std::string& name, const Value& value, Scope& scope) {
  Subject subject = number_named(name, *value.type);
  const std::string bytes = bytes_of(value, scope);
  std::memcpy(&subject.bits, bytes.data(), std::min(bytes.size(), sizeof subject.bits));
  if (!value.address && !value.register_byte) {
    throw Error(
        fmt::format("{} is not kept anywhere: it is a constant, or the debugger has computed it. Ask about a "
                    "variable or an element.",
                    name));
  }
  subject.in_register = !value.address;
  subject.address = value.address ? without_tag(value.address->value()) : *value.register_byte;
  if (scope.thread()) {
    subject.thread = scope.thread()->id();
    subject.block = subject.thread.block;
    subject.depth = scope.level().frame->depth;
  }
  return subject;
}

Subject subject_for(const std::string& name, const WatchTarget& found_by_gdb) {
  Context nothing;
  const std::string zeros = literal_for(found_by_gdb.type, std::string(found_by_gdb.size, '\0'));
  Subject subject = number_named(name, *evaluate(parse_expression(zeros), nothing).type);
  subject.address = found_by_gdb.address.value_or(0);
  subject.bits = found_by_gdb.bits;
  return subject;
}

bool is_private(const Subject& subject) {
  const ptx::Space space = exec::space_of(subject.address);
  return subject.in_register || space == ptx::Space::kLocal || space == ptx::Space::kParam;
}

MemoryName name_of_memory(Scope& scope, std::uint64_t address, std::uint64_t size) {
  Namer namer(scope, address, size);
  const auto consider = [&](const std::string& name, const std::function<std::optional<Value>()>& find) {
    try {
      if (const std::optional<Value> value = find()) namer.consider(name, *value);
    } catch (const Error&) {
      return;  // it leads nowhere yet
    }
  };
  for (const Variable& variable : scope.level().activation->variables)
    consider(variable.name, [&] { return scope.value_of(variable); });
  for (const std::string& global : scope.globals_near(Address(address)))
    consider(global, [&] { return scope.find(global); });
  return namer.best();
}

std::string format_number(ptx::Type type, std::uint64_t bits) {
  if (is_pair(type)) {
    const ptx::Type element = isa::element_of(type);
    return fmt::format("{{{}, {}}}", format_number(element, bits), format_number(element, bits >> 16));
  }
  Context nothing;
  const Value value = as_value(type, bits);
  if (!value.type->is_integral() || type == ptx::Type::kPred) return format(value, nothing);
  const bool is_address = value.type->size == 8 && (memory::AddressSpace::in_window(Address(bits)) ||
                                                    exec::space_of(bits) != ptx::Space::kGlobal);
  return format(value, nothing, {.letter = is_address ? 'x' : 'f'});
}

std::string describe(const Subject& subject) {
  const std::string number = format_number(subject.type, subject.bits) + (subject.is_unset ? " (uninitialised)" : "");
  return subject.name.empty() ? number : subject.name + " = " + number;
}

isa::Finiteness finiteness_of(ptx::Type type, std::uint64_t bits) {
  return ptx::is_float(type) ? isa::finiteness(type, bits, ptx::size_of(type)) : isa::Finiteness::kFinite;
}

double magnitude_of(ptx::Type type, std::uint64_t bits) {
  Context nothing;
  const double low = std::fmax(std::fabs(real_of(as_value(type, bits), nothing)), 0);
  return is_pair(type) ? std::max(low, magnitude_of(isa::element_of(type), bits >> 16)) : low;
}

}  // namespace margay::debug
