#include "debug/symbols/type.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/diagnostics.h"
#include "base/mutex.h"

namespace margay::debug {
namespace {

using Kind = Type::Kind;

Mutex deriving;

using Builtins = std::map<std::string, Type, std::less<>>;

Builtins* make_builtins() {
  auto* const all = new Builtins;
  const auto add = [&](Kind kind, const std::string& name, std::uint64_t size, bool is_signed) {
    (*all)[name] = {.kind = kind, .name = name, .size = size, .is_signed = is_signed};
  };
  add(Kind::kVoid, "void", 1, false);
  add(Kind::kBool, "bool", 1, false);
  add(Kind::kFloat, "float", 4, true);
  add(Kind::kFloat, "double", 8, true);
  const std::initializer_list<std::pair<std::string, unsigned>> integers = {
      {"char", 1}, {"short", 2}, {"int", 4}, {"long", 8}, {"long long", 8}};
  for (const auto& [name, size] : integers) {
    add(Kind::kInteger, name, size, true);
    add(Kind::kInteger, "unsigned " + name, size, false);
    add(Kind::kInteger, fmt::format("int{}_t", size * 8), size, true);
    add(Kind::kInteger, fmt::format("uint{}_t", size * 8), size, false);
  }
  add(Kind::kInteger, "size_t", 8, false);
  add(Kind::kInteger, "uintptr_t", 8, false);
  const auto add_struct = [&](const std::string& name, const std::string& element,
                              const std::vector<std::string>& member_names) {
    const Type& type = all->at(element);
    std::vector<Member> members;
    members.reserve(member_names.size());
    for (const std::string& member : member_names) members.push_back({member, &type, members.size() * type.size});
    add(Kind::kStruct, name, members.size() * type.size, false);
    (*all)[name].members = [members]() -> const std::vector<Member>& { return members; };
  };
  add_struct("dim3", "unsigned int", {"x", "y", "z"});
  // A module describes only the types that it uses, and memory is often best seen as another.
  const std::initializer_list<std::pair<std::string, std::string>> vectors = {{"char", "char"},
                                                                              {"uchar", "unsigned char"},
                                                                              {"short", "short"},
                                                                              {"ushort", "unsigned short"},
                                                                              {"int", "int"},
                                                                              {"uint", "unsigned int"},
                                                                              {"long", "long"},
                                                                              {"ulong", "unsigned long"},
                                                                              {"longlong", "long long"},
                                                                              {"ulonglong", "unsigned long long"},
                                                                              {"float", "float"},
                                                                              {"double", "double"}};
  for (const auto& [stem, element] : vectors) {
    for (std::vector<std::string> axes = {"x", "y", "z", "w"}; !axes.empty(); axes.pop_back())
      add_struct(stem + std::to_string(axes.size()), element, axes);
  }
  for (const std::string name : {"__half", "__nv_bfloat16"}) {
    add_struct(name, "unsigned short", {"__x"});
    add_struct(name + "2", name, {"x", "y"});
    for (const std::string& each : {name, name + "2"}) (*all)[each.substr(2)] = all->at(each);
  }
  for (const char* name : {"__nv_fp8_e4m3", "__nv_fp8_e5m2"}) add_struct(name, "unsigned char", {"__x"});
  return all;
}

std::string declaration_of(const Member& member) {
  const std::string& type = member.type->name;
  const std::size_t bounds = member.type->kind == Kind::kArray ? type.find(" [") : std::string::npos;
  std::string text = type.substr(0, bounds);
  text += (text.ends_with('*') ? "" : " ") + member.name;
  if (bounds != std::string::npos) text += type.substr(bounds + 1);
  return member.bits != 0 ? fmt::format("{} : {}", text, member.bits) : text;
}

}  // namespace

const Type& pointer_to(const Type& target) {
  const Lock lock(deriving);
  if (target.pointer) return *target.pointer;
  const std::size_t bounds = target.kind == Kind::kArray ? target.name.find(" [") : std::string::npos;
  std::string name = target.name + (target.name.ends_with('*') ? "*" : " *");
  if (bounds != std::string::npos) name = std::string(target.name).replace(bounds, 1, " (*)");
  target.pointer = std::make_shared<Type>(Type{.kind = Kind::kPointer, .name = name, .size = 8, .target = &target});
  return *target.pointer;
}

const Type& array_of(const Type& element, std::uint64_t count) {
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(element.size, count, &size)) throw Error("The array is too large.");
  const Lock lock(deriving);
  std::shared_ptr<const Type>& type = element.arrays[count];
  if (type) return *type;
  const std::string bound = count != 0 ? fmt::format(" [{}]", count) : " []";
  const std::size_t bounds = element.kind == Kind::kArray ? element.name.find(" [") : std::string::npos;
  const std::string name =
      bounds != std::string::npos ? std::string(element.name).replace(bounds, 1, bound) : element.name + bound;
  type = std::make_shared<Type>(
      Type{.kind = Kind::kArray, .name = name, .size = size, .target = &element, .count = count});
  return *type;
}

const Type* find_builtin_type(std::string_view name) {
  static const Builtins* const kBuiltins = make_builtins();
  const auto found = kBuiltins->find(name);
  return found != kBuiltins->end() ? &found->second : nullptr;
}

const Type& builtin_type(std::string_view name) {
  return *find_builtin_type(name);
}

const Type& integer_type(std::uint64_t size, bool is_signed) {
  static const Type& kInt = builtin_type("int");
  static const Type& kUnsigned = builtin_type("unsigned int");
  static const Type& kLong = builtin_type("long");
  static const Type& kUnsignedLong = builtin_type("unsigned long");
  if (size <= 4) return is_signed ? kInt : kUnsigned;
  return is_signed ? kLong : kUnsignedLong;
}

std::string describe_in_full(const Type& type) {
  if (type.stands_for != nullptr) return describe_in_full(*type.stands_for);
  if (type.kind == Kind::kPointer || type.kind == Kind::kReference) {
    const std::string target = describe_in_full(*type.target);
    return target + (target.ends_with('*') ? "" : " ") + (type.kind == Kind::kPointer ? "*" : "&");
  }
  if (type.kind == Kind::kEnum) {
    std::string names;
    for (const auto& [name, value] : type.enumerators) names += (names.empty() ? "" : ", ") + name;
    return fmt::format("enum {} {{{}}}", type.name, names);
  }
  if (type.kind != Kind::kStruct) return type.name;
  std::string bases;
  std::string members;
  for (const Member& member : type.members()) {
    if (member.is_base) {
      bases += (bases.empty() ? " : " : ", ") + member.type->name;
    } else {
      members += fmt::format("    {};\n", declaration_of(member));
    }
  }
  return fmt::format("{} {}{} {{\n{}}}", type.is_union ? "union" : "struct", type.name, bases, members);
}

}  // namespace margay::debug
