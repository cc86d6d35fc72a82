// Finds the program that the user named, and starts it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"

namespace margay::cli {

class CannotStart : public Error {
 public:
  CannotStart(const std::string& program, int error_number);
  // As a shell's: 127 if it was not found, else 126.
  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

// Prints the error, and gives the exit status for it.
int report_failure(const std::exception& error);

// Makes `descriptor` name the file. False, with errno set, if that fails.
bool redirect(int descriptor, const char* path, int flags);

// The file that a shell would run for this name.
std::optional<std::string> find_on_path(const std::string& name);

// The same, but throws CannotStart.
std::string find_program(const std::string& name);

struct Launch {
  std::string path;
  std::vector<std::string> words;                // with the program's own name first
  std::map<std::string, std::string> variables;  // added to margay's environment
  std::string output_file;                       // if named, takes standard output and error, and there is no input
};

// The child has no signal of `unblock` blocked, and is killed if margay is. Throws CannotStart.
pid_t start(const Launch& launch, const sigset_t& unblock);

// Starts it and waits. Returns whether it exited with 0.
bool succeeds(const Launch& launch);

}  // namespace margay::cli
