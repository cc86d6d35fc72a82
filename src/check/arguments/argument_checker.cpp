#include "check/arguments/argument_checker.h"

#include <fmt/core.h>

#include <set>

#include "base/mutex.h"
#include "base/text.h"
#include "hostcode/variables.h"

namespace margay::check {
namespace {

using hostcode::Variable;

bool is_aggregate(const ptx::Variable& parameter) {
  return parameter.size() != ptx::size_of(parameter.type) || parameter.type == ptx::Type::kB8;
}

// "a float"
std::string describe(const ptx::Variable& parameter) {
  if (is_aggregate(parameter)) return "a structure of " + counted(parameter.size(), "byte");
  if (parameter.type == ptx::Type::kF32) return "a float";
  if (parameter.type == ptx::Type::kF64) return "a double";
  if (!ptx::is_signed(parameter.type) && !ptx::is_unsigned(parameter.type)) return counted(parameter.size(), "byte");
  return parameter.size() == sizeof(void*) ? "a pointer or a 64-bit integer"
                                           : fmt::format("an integer of {} bits", 8 * parameter.size());
}

bool mismatches(const Variable& given, const ptx::Variable& parameter) {
  const std::uint64_t size = parameter.size();
  if (given.room < size) return true;
  if (is_aggregate(parameter) || given.scalar == Variable::Class::kOther) return false;
  if (given.scalar_bytes < size) return true;
  const bool takes_float = ptx::is_float(parameter.type);
  const bool takes_integer = ptx::is_signed(parameter.type) || ptx::is_unsigned(parameter.type);
  switch (given.scalar) {
    case Variable::Class::kFloat:
      return takes_integer || given.scalar_bytes != size;
    case Variable::Class::kPointer:
      return takes_float || given.scalar_bytes != size;
    case Variable::Class::kSigned:
      return takes_float;
    default:
      // Programs keep the bits of a float in an unsigned integer.
      return false;
  }
}

class ArgumentChecker final : public sched::Tool {
 public:
  explicit ArgumentChecker(const Context& context) : reporter_(context.reporter) {}

  void on_untyped_arguments(const program::Kernel& kernel, std::span<void* const> pointers) override {
    if (pointers.empty()) return;
    const Place place = Place::of_host();
    if (const Lock lock(mutex_); !seen_.emplace(&kernel, place.host_stack).second) return;
    const std::vector<std::optional<Variable>> variables = hostcode::variables_at(pointers);
    std::vector<std::string> faults;
    for (std::size_t index = 0; index < variables.size(); ++index) {
      const ptx::Variable& parameter = kernel.function.syntax().parameters[index];
      const std::optional<Variable>& given = variables[index];
      if (!given || !mismatches(*given, parameter)) continue;
      const bool by_size = is_aggregate(parameter) || given->scalar == Variable::Class::kOther;
      faults.push_back(fmt::format("argument {} of {} is {}, and the launch gives '{}' ({})", index + 1,
                                   plain_name(kernel.function.name()), describe(parameter), given->name,
                                   by_size ? counted(given->room, "byte") : given->scalar_type));
    }
    if (!faults.empty()) {
      report(kernel, place, faults,
             "nothing converts the arguments of an untyped launch: give each variable its parameter's own type, and "
             "check their order");
    }
  }

  void on_packed_arguments(const program::Kernel& kernel, std::uint64_t bytes) override {
    if (bytes >= kernel.parameter_bytes) return;
    const std::string fault = fmt::format("the argument buffer has {}, and {} takes {}", counted(bytes, "byte"),
                                          plain_name(kernel.function.name()), with_commas(kernel.parameter_bytes));
    report(kernel, Place::of_host(), {fault}, "pack every argument, each at a multiple of its alignment");
  }

 private:
  void report(const program::Kernel& kernel, const Place& place, const std::vector<std::string>& faults,
              const char* hint) {
    const std::uint64_t identity = place.host_stack.hash() ^ std::hash<std::string_view>()(kernel.function.name());
    reporter_.report({.kind = Kind::kArgumentMismatch, .other = identity}, 1, [&] {
      return Finding{.kind = Kind::kArgumentMismatch,
                     .message = faults.front(),
                     .locations = {{"launch", place, "passes the bytes as they are"}},
                     .details = {faults.begin() + 1, faults.end()},
                     .hint = hint};
    });
  }

  Reporter& reporter_;
  Mutex mutex_;
  std::set<std::pair<const program::Kernel*, hostcode::Stack>> seen_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<sched::Tool> make_argument_checker(const Context& context) {
  return std::make_unique<ArgumentChecker>(context);
}

}  // namespace margay::check
