// A scratch folder of the margay command, which goes even if the command is killed.
//
// A small process waits beside the command, outside its process group. If the command dies, that kills the processes
// whose environment names the folder, and then removes it.
#pragma once

#include <sys/types.h>

#include "session/files.h"

namespace margay::session {

class SweptFolder {
 public:
  // Throws Error.
  explicit SweptFolder(const std::string& parent = temporary_folder());
  SweptFolder(const SweptFolder&) = delete;
  SweptFolder& operator=(const SweptFolder&) = delete;
  ~SweptFolder();

  // Absolute.
  const std::string& path() const { return folder_.path(); }

 private:
  ScratchFolder folder_;
  pid_t sweeper_ = 0;
  int lifeline_ = -1;  // the sweeper reads the other end of this pipe
};

}  // namespace margay::session
