// Every subcommand. Each is defined in commands/.
#pragma once

#include <vector>

#include "cli/command.h"

namespace margay::cli {

Command run_command();
Command check_command();
Command debug_command();
Command profile_command();
Command devices_command();
Command inspect_command();
Command dap_command();
Command merge_command();
Command show_command();
Command sanitize_command();
Command help_command();

// In the order of the help text.
inline std::vector<Command> all_commands() {
  return {
      run_command(), check_command(), debug_command(), profile_command(),  devices_command(), inspect_command(),
      dap_command(), merge_command(), show_command(),  sanitize_command(), help_command(),
  };
}

}  // namespace margay::cli
