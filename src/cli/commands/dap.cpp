#include "cli/commands.h"
#include "cli/dap/server.h"

namespace margay::cli {
namespace {

int serve(const Arguments& arguments) {
  if (!arguments.operands.empty()) throw Error("dap takes no program: the editor's launch request names it");
  DapServer().serve();
  return 0;
}

}  // namespace

Command dap_command() {
  return {
      .name = "dap",
      .summary = "serve the debugger to an editor",
      .description =
          "Speaks the Debug Adapter Protocol on standard input and output, for VS Code, Neovim and other editors. The "
          "launch request takes program, args, cwd, env, stopOnEntry, noDebug, device, seed, nvccFlags, check, "
          "numerics and history.",
      .examples = {{"margay dap", "What an editor's configuration should start."}},
      .run = serve,
  };
}

}  // namespace margay::cli
