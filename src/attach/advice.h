// Why margay cannot run something and what to do, in the same words at run time and in `margay inspect`.
// Each is the rest of a sentence that begins with the name of a file or a function.
#pragma once

#include <string>
#include <string_view>

#include "attach/libraries.h"

namespace margay::attach {

inline constexpr std::string_view kTruncatedAdvice =
    "is cut short: it ends before its headers say. Copy or build it again";

inline constexpr std::string_view kStrippedAdvice =
    "has the CUDA runtime linked in statically and is stripped, so margay cannot find the runtime's functions.\n"
    "  Use a build that is not stripped, or link with -cudart shared (in CMake, CUDA_RUNTIME_LIBRARY Shared)";

inline constexpr std::string_view kFullyStaticAdvice =
    "is linked with -static, so margay cannot enter it. Link it without -static";

inline constexpr std::string_view kOldRuntimeAdvice =
    "uses the runtime of CUDA 11 or older. Rebuild it with CUDA 12 or 13";

inline constexpr std::string_view kUnsupportedCallAdvice =
    "is not supported by margay. Leave the call out of the runs that use margay";

std::string closed_library_advice(const ClosedLibrary& library);
// For a function that shows the library to be linked in statically.
std::string static_library_advice(const ClosedLibrary& library);

// A whole message, for a file that has asked for the driver's private interface.
std::string private_interface_advice(const char* path);

}  // namespace margay::attach
