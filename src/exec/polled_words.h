// The words of global memory that a waiting cluster polls, with what they held. Looking at them costs a hundredth of
// running the cluster. They are only a hint of when to run it: a wait may end for other reasons too.
#pragma once

#include <memory>
#include <vector>

#include "exec/observer.h"

namespace margay::exec {

class PolledWords {
 public:
  // Before the bytes move, so that no later write is missed.
  void note(const Access& access);

  bool is_usable() const { return !words_.empty() && !given_up_; }
  bool have_changed() const;

 private:
  struct Word {
    std::uint32_t* cell;
    std::uint32_t value;
  };

  std::vector<Word> words_;
  std::vector<std::shared_ptr<void>> storage_;  // keeps the cells mapped
  bool given_up_ = false;
};

}  // namespace margay::exec
