#include "attach/advice.h"

#include <fmt/core.h>

#include "image/mapped_file.h"

namespace margay::attach {

std::string closed_library_advice(const ClosedLibrary& library) {
  return fmt::format(
      "is a call of {}, a closed NVIDIA library, for which margay has no stand-in.\n"
      "  Leave the call out of the runs that use margay{}{}",
      library.name, library.alternative.empty() ? "" : ", or use ", library.alternative);
}

std::string static_library_advice(const ClosedLibrary& library) {
  return fmt::format(
      "is part of {}, a closed NVIDIA library that is linked in statically, where margay cannot replace it.\n"
      "  Link with its shared form",
      library.name);
}

std::string private_interface_advice(const char* path) {
  const auto mapped = image::MappedFile::open(path);
  const auto file = image::ElfFile::parse(mapped ? mapped->bytes() : image::Bytes());
  if (!file || !static_runtime(*file)) return fmt::format("{} {}", path, kStrippedAdvice);
  return fmt::format(
      "{} uses the driver's private interface, which margay does not have. Either a closed NVIDIA library is linked "
      "into it, or it calls a runtime function that is newer than this margay.\n"
      "  `margay inspect` lists what it uses",
      path);
}

}  // namespace margay::attach
