#include "exec/caller.h"

#include <utility>

namespace margay::exec {
namespace {

thread_local Caller current_caller;

}  // namespace

const Caller& Caller::current() {
  return current_caller;
}

CallerScope::CallerScope(Warp& warp, const program::Instruction& instruction)
    : current_(current_caller), previous_(std::exchange(current_, {&warp, &instruction})) {}

CallerScope::~CallerScope() {
  current_ = previous_;
}

}  // namespace margay::exec
