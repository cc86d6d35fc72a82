// Questions about a host frame. gdb evaluates each expression. Where it cannot read memory that is the device's, the
// debugger inside the program mirrors that, and gdb tries again.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "cli/debug/host/gdb.h"
#include "cli/debug/host/host.h"
#include "debug/values/format.h"
#include "memory/address_space.h"

namespace margay::cli {
namespace {

using debug::Item;
using debug::Reply;
using debug::Verb;
using session::Json;

// Each is another allocation, or another part of a large one.
constexpr unsigned kMostMirrors = 64;
constexpr unsigned kMostChildren = 1000;

std::optional<std::uint64_t> unreadable_device_address(std::string_view text) {
  constexpr std::string_view kComplaint = "Cannot access memory at address ";
  for (std::size_t at = text.find(kComplaint); at != std::string_view::npos; at = text.find(kComplaint, at + 1)) {
    const std::uint64_t address =
        std::strtoull(std::string(text.substr(at + kComplaint.size(), 20)).c_str(), nullptr, 16);
    if (memory::AddressSpace::in_window(Address(address))) return address;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> unreadable_device_address(const Reply& reply) {
  std::string text = reply.error + reply.text;
  for (const Item& item : reply.items) text += item.value;
  return unreadable_device_address(text);
}

std::string without_const(std::string type) {
  for (const std::string_view word : {"const ", "volatile "}) {
    if (type.starts_with(word)) type.erase(0, word.size());
  }
  return type;
}

// gdb shows a half as {__x = 15360}.
std::string with_small_reals(std::string value, const std::string& type_name) {
  constexpr std::string_view kBits = "{__x = ";
  const debug::Type* const type = debug::find_builtin_type(without_const(type_name.substr(0, type_name.find(" ["))));
  if (type == nullptr || !is_real(*type)) return value;
  debug::Context nothing;
  for (std::size_t at = value.find(kBits); at != std::string::npos; at = value.find(kBits, at)) {
    const std::uint64_t bits = std::strtoull(&value[at + kBits.size()], nullptr, 0);
    value.replace(at, value.find('}', at) + 1 - at, format(debug::make_value(*type, bits), nothing));
  }
  return value;
}

Item item_of(const std::string& name, const std::string& path, const std::string& value, const std::string& type) {
  const std::string shown = with_small_reals(value, type);
  const bool points = type.ends_with('*') && without_const(type) != "void *";
  return {.name = name,
          .value = shown,
          .type = type,
          .path = path,
          .has_parts = points || shown.starts_with('{') || type.ends_with(']')};
}

// Text that gdb and margay both read as the number. Empty for anything else.
std::string literal_of(const std::string& value) {
  const std::size_t number = value.starts_with('(') ? value.find(") 0x") + 2 : 0;
  const bool is_number = value.find_first_of("-0123456789", number) == number || value == "true" || value == "false";
  return is_number ? fmt::format("({})", value.substr(0, value.find(' ', number))) : "";
}

// One of margay's stored values, at the start of the text.
std::string take_stored_value(std::string_view& text) {
  const std::string_view literal = text.substr(0, text.find("\")") + 2);
  text.remove_prefix(literal.size());
  debug::Context nothing;
  const debug::Value value = debug::evaluate(debug::parse_expression(literal), nothing);
  if (value.type->kind != debug::Type::Kind::kPointer) return "(" + format(value, nothing, {.letter = 'f'}) + ")";
  return fmt::format("(({}) {:#x})", value.type->name, integer_of(value, nothing));
}

}  // namespace

// A __device__ variable has a namesake on the host, which has its type but not its value. That of a __managed__ one is
// a pointer.
std::string Host::for_gdb(std::string_view expression, const std::vector<Item>& locals, const AskDevice& ask_device) {
  const auto is_in_name = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':' || c == '$';
  };
  std::string text;
  while (!expression.empty()) {
    if (expression.starts_with("$value(")) {
      text += take_stored_value(expression);
      continue;
    }
    const std::string name(expression.begin(),
                           std::max(std::ranges::find_if_not(expression, is_in_name), expression.begin() + 1));
    expression.remove_prefix(name.size());
    const bool is_member = text.ends_with('.') || text.ends_with("->");
    const bool is_hosts = is_member || std::ranges::count(locals, name, &Item::name) > 0;
    const ptx::Variable* const variable = is_hosts ? nullptr : sources_.find_variable(name);
    if (variable == nullptr) {
      text += name;
      continue;
    }
    try {
      const Reply found = ask_device({.verb = Verb::kWatchTarget, .text = name, .frame = debug::kUserFrame});
      text += fmt::format("(*(__typeof__({}{})) {:#x})", variable->managed ? "" : "&", name,
                          found.target->address.value_or(0));
    } catch (const Error&) {
      throw Error(
          fmt::format("{} is a variable of the device's, and can be seen once a kernel has been launched.", name));
    }
  }
  return text;
}

Reply Host::answer(const debug::Request& request, Calls calls, const AskDevice& ask_device) {
  if (request.verb == Verb::kBacktrace) return {.frames = backtrace()};
  debug::Request translated = request;
  if (request.verb != Verb::kHostCommand && !request.text.empty()) {
    const std::vector<Item> locals = [&] {
      return variables(Held(*this, request.frame, calls).where(), std::nullopt);
    }();
    translated.text = for_gdb(request.text, locals, ask_device);
  }
  Reply reply;
  unsigned mirrors = 0;
  for (; mirrors < kMostMirrors; ++mirrors) {
    {
      const Held held(*this, request.frame, calls);
      try {
        reply = answer_in_frame(translated, held.where());
      } catch (const Error& error) {
        reply = {.error = error.what()};
      }
    }
    const std::optional<std::uint64_t> address = unreadable_device_address(reply);
    if (!address) break;
    try {
      ask_device({.verb = Verb::kMirror, .target = debug::WatchTarget{.address = address}});
    } catch (const Error&) {
      break;  // gdb's complaint stands
    }
  }
  if (mirrors > 0) ask_device({.verb = Verb::kMirror});
  if (!reply.error.empty()) throw Error(reply.error);
  if (request.verb == Verb::kWhy) return ask_device({.verb = Verb::kWhy, .text = request.text, .target = reply.target});
  if (request.verb == Verb::kWatchTarget && !memory::AddressSpace::in_window(Address(*reply.target->address)))
    throw Error(fmt::format("That is the host's memory. To have gdb watch it, write: host watch {}", request.text));
  return reply;
}

Reply Host::answer_in_frame(const debug::Request& request, const std::string& where) {
  const std::string& text = request.text;
  const std::string letters = request.letters.empty() ? "" : "/" + request.letters;
  switch (request.verb) {
    case Verb::kEvaluate: {
      const std::string value = gdb_->run_in_console(fmt::format("output{} {}", letters, text), where);
      Item item = item_of(text, text, std::string(trimmed(value)), type_by("whatis", text, where));
      item.literal = literal_of(item.value);
      return {.items = {std::move(item)}};
    }
    case Verb::kParts:
      return {.items = parts_of(text, where)};
    case Verb::kWhatIs:
    case Verb::kFullType: {
      const std::string type = type_by(request.verb == Verb::kWhatIs ? "whatis" : "ptype", text, where);
      if (type == "void" && text.starts_with('$'))
        throw Error(fmt::format("No symbol \"{}\" in current context.", text));
      return {.text = type};
    }
    case Verb::kExamine:
      return {.text = gdb_->run_in_console(fmt::format("x{} {}", letters, text), where),
              .items = {{.literal = "$_ + 1"}}};
    case Verb::kWatchTarget:
    case Verb::kWhy:
      return {.target = target_of(text, where)};
    case Verb::kLocals:
    case Verb::kArguments:
      return {.items = variables(where, request.verb == Verb::kArguments)};
    case Verb::kNames:
      return {.items = variables(where, std::nullopt)};
    case Verb::kHostCommand:
      return {.text = gdb_->run_in_console(text, where)};
    default:
      throw Error("This frame is the host's. `host COMMAND` gives a command to gdb, as in: host info registers");
  }
}

std::string Host::type_by(std::string_view command, const std::string& expression, const std::string& where) {
  const std::string said = gdb_->run_in_console(fmt::format("{} {}", command, expression), where);
  return std::string(trimmed(std::string_view(said).substr(said.find('=') + 1)));
}

// The arguments, the others, or the names of both.
std::vector<Item> Host::variables(const std::string& where, std::optional<bool> arguments) {
  const auto list = [&](std::string_view how) -> Json {
    return gdb_->run(fmt::format("-stack-list-variables {} --no-frame-filters --{}-values", where, how))
        .at("variables");
  };
  const Json types = list(arguments ? "simple" : "no");
  const Json values = arguments ? list("all") : types;
  std::vector<Item> items;
  for (std::size_t i = 0; i < std::min(types.size(), values.size()); ++i) {
    if (arguments && types[i].contains("arg") != *arguments) continue;
    const std::string name = types[i].at("name");
    items.push_back(item_of(name, name, values[i].value("value", ""), types[i].value("type", "")));
  }
  return items;
}

std::vector<Item> Host::parts_of(const std::string& expression, const std::string& where) {
  std::vector<Item> items;
  const std::function<void(const std::string&)> add_children = [&](const std::string& parent) {
    const Json listed =
        gdb_->run(fmt::format("-var-list-children {} --all-values {} 0 {}", where, gdb_quoted(parent), kMostChildren));
    for (const Json& child : listed.value("children", Json::array())) {
      const std::string object = child.at("name");
      // "public" and its like have no type, and stand between a class and its members.
      if (!child.contains("type")) {
        add_children(object);
        continue;
      }
      const std::string path = gdb_->run("-var-info-path-expression " + gdb_quoted(object)).at("path_expr");
      std::string value = child.value("value", "");
      if (child.value("numchild", "0") == "0" && value.empty())
        value = gdb_->run(fmt::format("-data-evaluate-expression {} {}", where, gdb_quoted(path))).at("value");
      items.push_back(item_of(child.value("exp", ""), path, value, child.at("type")));
    }
  };
  const std::string root = gdb_->run(fmt::format("-var-create {} - * {}", where, gdb_quoted(expression))).at("name");
  add_children(root);
  gdb_->run("-var-delete " + root);
  return items;
}

debug::WatchTarget Host::target_of(const std::string& expression, const std::string& where) {
  const auto number = [&](const std::string& text) {
    const Json result = gdb_->run(fmt::format("-data-evaluate-expression {} {}", where, gdb_quoted(text)));
    return std::strtoull(result.value("value", "").c_str(), nullptr, 0);
  };
  debug::WatchTarget target{.address = number(fmt::format("(unsigned long) &({})", expression)),
                            .size = number(fmt::format("sizeof({})", expression))};
  std::string type = without_const(type_by("whatis", expression, where));
  if (debug::find_builtin_type(type) == nullptr) type = without_const(type_by("ptype", expression, where));
  const debug::Type* known = debug::find_builtin_type(type);
  if (type.ends_with('*')) known = &debug::pointer_to(debug::builtin_type("void"));
  target.type =
      debug::spelling_of(known != nullptr ? *known : debug::array_of(debug::builtin_type("uint8_t"), target.size));
  for (std::uint64_t byte = 0; byte < std::min(target.size, sizeof target.bits); ++byte)
    target.bits |= number(fmt::format("(int) *(unsigned char *) {}", *target.address + byte)) << (8 * byte);
  return target;
}

}  // namespace margay::cli
