#include "attach/loader/without_core.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/diagnostics.h"
#include "session/protocol.h"

namespace margay::attach {

std::string beside_audit_library(std::string_view file) {
  Dl_info own = {};
  dladdr(reinterpret_cast<void*>(&beside_audit_library), &own);
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(own.dli_fname, nullptr), &std::free);
  if (!real) give_up("margay's libraries have been moved or removed. Run the command again");
  std::string path = real.get();
  return path.erase(path.rfind('/') + 1).append(file);
}

void give_up(const std::string& message) {
  dprintf(STDERR_FILENO, "margay: error: %s\n", message.c_str());
  if (const char* folder = std::getenv(session::kFolderVariable)) {
    unlink((std::string(folder) + session::kIntactFile).c_str());
  }
  _exit(kExitRefused);
}

}  // namespace margay::attach
