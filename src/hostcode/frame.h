// One call in progress on a host thread.
#pragma once

#include <compare>
#include <string>

#include "hostcode/user_code.h"

namespace margay::hostcode {

struct Frame {
  std::string function;  // "tree::build<int>"; empty if unknown
  std::string file;      // empty if unknown
  unsigned line = 0;
  std::string object;  // the path of the program or library; empty for an interpreted frame
  Owner owner = Owner::kSystem;

  bool is_users() const { return owner == Owner::kUser; }
  auto operator<=>(const Frame&) const = default;
};

}  // namespace margay::hostcode
