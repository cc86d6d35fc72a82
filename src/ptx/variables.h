// The grammar of variable and parameter declarations.
#pragma once

#include <vector>

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace margay::ptx {

// Takes a directive that margay does not know, with its arguments in parentheses, and gives its name.
std::string_view skip_unknown(Lexer& lexer);

// Whether a declaration, which begins with its state space, is next.
bool at_variable(const Lexer& lexer);

// ".reg .b32 a, b;" up to and including the semicolon.
std::vector<Variable> parse_variables(Lexer& lexer, Linkage linkage);

// "(.param .u64 a, .param .align 4 .b8 b[12])"
std::vector<Variable> parse_parameters(Lexer& lexer);

}  // namespace margay::ptx
