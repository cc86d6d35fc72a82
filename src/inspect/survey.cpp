#include "inspect/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "attach/advice.h"
#include "base/diagnostics.h"
#include "image/mapped_file.h"

namespace margay::inspect {

FileSummary survey_file(const std::string& path, unsigned capability) {
  const auto mapped = image::MappedFile::open(path.c_str());
  if (!mapped) throw Error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  const auto file = image::ElfFile::parse(mapped->bytes());
  const bool host_file = file && file->header().e_machine == EM_X86_64;
  if (!host_file && !image::FatBinary::starts(mapped->bytes())) {
    throw Error(
        fmt::format("{} is not an x86-64 program or library, or a fat binary. For a script, inspect the "
                    "programs and libraries that it uses",
                    path));
  }

  FileSummary summary = {.path = path};
  if (host_file && file->is_truncated()) {
    summary.obstacles.push_back({"damaged", fmt::format("{} {}", path, attach::kTruncatedAdvice)});
    return summary;
  }
  if (host_file) survey_host_code(*file, summary);
  try {
    const auto modules = host_file ? image::DeviceCode::in_file(*file)
                                   : std::vector{image::DeviceCode(image::FatBinary::parse(mapped->bytes()))};
    for (const image::DeviceCode& code : modules) survey_device_code(code, capability, summary);
  } catch (const Error& error) {
    summary.obstacles.push_back({"damaged", fmt::format("in {}, {}", path, error.what())});
  }

  // Many modules may share one cause.
  std::set<std::string> said;
  std::erase_if(summary.obstacles, [&](const Obstacle& obstacle) { return !said.insert(obstacle.message).second; });
  return summary;
}

}  // namespace margay::inspect
