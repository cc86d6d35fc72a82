// The command's side of a run (see protocol.h).
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "session/json.h"
#include "session/swept_folder.h"

namespace margay::session {

struct Record {
  std::string section;
  pid_t pid = 0;
  std::shared_ptr<const Json> data;
};

struct Records {
  std::vector<Record> list;  // in the order in which they were written
  bool complete = true;      // false if one was lost or cut short

  std::vector<Record> in(std::string_view section) const;
};

class RunFolder {
 public:
  // `options` is an object with a section for each tool. Throws Error.
  explicit RunFolder(const Json& options);

  const std::string& path() const { return folder_.path(); }
  // All of them so far, or only those of one section, which is quicker.
  Records records(std::string_view only_section = {}) const;
  // Those of one section that have been written whole since `position`, which starts at 0 and is moved past them.
  std::vector<Record> records_since(std::uint64_t& position, std::string_view section) const;

 private:
  SweptFolder folder_;
};

}  // namespace margay::session
