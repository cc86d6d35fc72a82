#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/manual.h"
#include "cli/program.h"

namespace margay::cli {
namespace {

int dispatch(std::span<const std::string> words) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) {
    write_to_stderr(overview(commands));
    return kExitRefused;
  }
  if (words.front() == "--version") {
    print(fmt::format("margay {}\n", version()));
    return 0;
  }
  const bool wants_help = words.front() == "--help" || words.front() == "-h";
  const bool as_sanitizer = !wants_help && words.front().starts_with("--");
  const std::string name = as_sanitizer ? "sanitize" : words.front();
  const Command& command = find_command(commands, wants_help ? "help" : name);
  const Arguments arguments = parse(command, words.subspan(as_sanitizer ? 0 : 1));
  // `margay --seed 3 run ./program`
  if (as_sanitizer && !arguments.operands.empty() &&
      std::ranges::count(commands, arguments.operands.front(), &Command::name) > 0) {
    throw Error(fmt::format("options go after the command: margay {} [options] ...", arguments.operands.front()));
  }
  if (arguments.has("help")) {
    print(help_text(command));
    return 0;
  }
  if (arguments.operands.empty() && !command.operands.empty() && !command.operands.starts_with('[')) {
    throw Error(fmt::format("{2} is missing, or an option took it for its value: margay {0} [options] {1}",
                            command.name, command.operands,
                            command.operands.substr(0, command.operands.find_first_of(" ."))));
  }
  return command.run(arguments);
}

}  // namespace
}  // namespace margay::cli

int main(int count, char** words) {
  try {
    return margay::cli::dispatch(std::vector<std::string>(words + 1, words + count));
  } catch (const std::exception& error) {
    return margay::cli::report_failure(error);
  }
}
