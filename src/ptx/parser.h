// Reads PTX text. Malformed text, or text past a limit on size or nesting, throws Error with its line.
#pragma once

#include <memory>
#include <string>

#include "ptx/syntax.h"

namespace margay::ptx {

std::shared_ptr<const Module> parse_module(std::string text);

// `function` must have a body.
Body parse_body(const Module& module, const Function& function);

// Throws Error for the faults that make a driver refuse a whole module: a target that is newer than its version, a
// malformed body, or a name that nothing declares. What margay merely lacks is no such fault.
void validate(const Module& module);

// The null-terminated strings of .debug_str, by label.
std::map<std::string_view, std::string> parse_debug_strings(const Module& module);

}  // namespace margay::ptx
