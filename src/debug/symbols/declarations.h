// Names that nvcc leaves out of its debug information, read from the source file instead: template parameters, whose
// values are in the function's name, and the file's constants and macros. Where the text leaves any doubt, as when a
// name is declared twice or a macro may come from the command line, there is no answer.
#pragma once

#include "debug/symbols/line_spec.h"

namespace margay::debug {

// What `name` stands for at `place`, as the text of an expression or a type. Empty if that is not known.
std::string declared_as(const SourceLine& place, std::string_view name);
// The same, for a file whose text is given.
std::string declared_in(std::string_view source, const SourceLine& place, std::string_view name);

}  // namespace margay::debug
