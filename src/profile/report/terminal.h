// Text that must fit a terminal.
#pragma once

#include <string>
#include <string_view>

namespace margay::profile {

inline constexpr std::size_t kNameWidth = 30;

// These put "..." for what they leave out. A short name says the most at its start, and a place at its end.
std::string cut_to(std::string text, std::size_t width);
std::string end_of(std::string text, std::size_t width);

// Whole lines.
std::string wrapped(const std::string& text, std::string_view indent);

}  // namespace margay::profile
