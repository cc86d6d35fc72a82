// What can be known without running the program: the PTX in its file, and the text of its sources.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "debug/symbols/line_spec.h"

namespace margay::cli {

class Sources {
 public:
  explicit Sources(std::string program) : program_(std::move(program)) {}

  // False for a script, or a program whose kernels are all in libraries or compiled as it runs.
  bool has_code() { return !modules().empty(); }
  // A function that is only ever inlined has no line.
  std::optional<debug::SourceLine> find(const debug::LineSpec& spec);
  // The user's files that have device code; the first is the one to list by default.
  std::vector<std::string> files();
  std::vector<std::string> functions();
  // Its qualifiers and template arguments may be left out.
  bool has_kernel(std::string_view name);
  // In global or constant memory; null if there is none.
  const ptx::Variable* find_variable(std::string_view name);
  // Whether the device function that has this line is declared __host__ as well.
  bool is_for_host_too(const debug::SourceLine& place);

  // Null if the file cannot be read, at its own path or in one of `folders`.
  const std::vector<std::string>* lines_of(const std::string& path);
  std::vector<std::string> folders = {"."};

 private:
  const std::vector<std::shared_ptr<const ptx::Module>>& modules();

  std::string program_;
  std::optional<std::vector<std::shared_ptr<const ptx::Module>>> modules_;
  std::map<std::string, std::vector<std::string>> texts_;
};

}  // namespace margay::cli
