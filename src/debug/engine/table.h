// Rows of text in aligned columns, with a star beside the one in focus.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace margay::debug {

class Table {
 public:
  // A card holds thousands of blocks, and nobody reads that far.
  static constexpr std::size_t kMostRows = 200;

  explicit Table(std::vector<std::string> headings) { add(false, std::move(headings)); }

  void add(bool in_focus, std::vector<std::string> cells) {
    if (rows_.size() > kMostRows && !in_focus) {
      ++omitted_;
      return;
    }
    cells.front().insert(0, in_focus ? "* " : "  ");
    widths_.resize(std::max(widths_.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) widths_[i] = std::max(widths_[i], cells[i].size());
    rows_.push_back(std::move(cells));
  }

  std::string text() const {
    std::string text;
    for (const std::vector<std::string>& cells : rows_) {
      for (std::size_t i = 0; i < cells.size(); ++i) text += fmt::format("{:{}}", cells[i], widths_[i] + 2);
      text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
    }
    return omitted_ == 0 ? text : text + fmt::format("  and {} more\n", with_commas(omitted_));
  }

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
  std::size_t omitted_ = 0;
};

}  // namespace margay::debug
