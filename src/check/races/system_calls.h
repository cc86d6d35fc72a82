// Tells the host watch of the buffers that the program gives to the C library's input and output functions.
//
// Linux raises no signal when a system call meets a protected page: the call fails with EFAULT. So the imports of those
// functions are redirected, in each loaded file but margay's own, and the pages are opened for as long as a call lasts.
#pragma once

#include <atomic>
#include <cstdint>

namespace margay::check::races {

class BufferLender {
 public:
  virtual ~BufferLender() = default;
  // False if the buffer is of no interest, and then end_loan is not called.
  virtual bool begin_loan(std::uint64_t address, std::uint64_t length) = 0;
  // The call has read or written the first `used` bytes.
  virtual void end_loan(std::uint64_t address, std::uint64_t length, std::uint64_t used, bool writes) = 0;
};

// There is one in a process.
class SystemCalls {
 public:
  explicit SystemCalls(BufferLender& lender);

  // Takes in the files that have been loaded since the last call, and is cheap if there are none.
  void redirect();

 private:
  std::atomic<std::uint64_t> files_seen_ = 0;
};

}  // namespace margay::check::races
