// What the audit library can do without the core.
#pragma once

#include <string>
#include <string_view>

namespace margay::attach {

// The path of another of margay's libraries.
std::string beside_audit_library(std::string_view file);

// Prints the message, marks the run as failed, and ends the process.
[[noreturn]] void give_up(const std::string& message);

}  // namespace margay::attach
