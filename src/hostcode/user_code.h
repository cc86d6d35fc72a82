// The one place that says whose code a frame is, on the host or the device.
//
// It goes by names alone, because the toolkit that built a program need not be on the machine that runs it. A file says
// more than a function's name does, so code in the user's file is the user's whatever its namespace. Nothing is excused
// merely for its owner: a checker needs evidence of its own as well, and counts what it excuses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace margay::hostcode {

enum class Owner : std::uint8_t {
  kUser,
  kLaunchStub,  // what nvcc writes to pack a kernel's arguments
  kCub,
  kThrust,
  kLibcudacxx,
  kCooperativeGroups,
  kToolkit,    // intrinsics, the API's wrappers, and the C and C++ libraries' headers
  kFramework,  // PyTorch, Triton, CuPy and their kin, pytest, and Python's own library
  kSystem,     // the C and C++ run-time libraries, the loader and the like
};

// `function` is a plain name, and `file` is empty without line information.
Owner owner_of(std::string_view function, std::string_view file);

// CUB and Thrust, whose kernels work on whole tiles.
constexpr bool is_algorithm_library(Owner owner) {
  return owner == Owner::kCub || owner == Owner::kThrust;
}
// Those two, libcu++ and cooperative groups, but not a mere intrinsic.
constexpr bool is_header_library(Owner owner) {
  return is_algorithm_library(owner) || owner == Owner::kLibcudacxx || owner == Owner::kCooperativeGroups;
}

// Without "." and ".." steps or doubled slashes.
std::string normal_path(std::string_view path);

// False for CUDA, CCCL, C and C++ library headers, for frameworks, and for the files that nvcc generates.
bool is_user_file(std::string_view path);

// All the code of such a program or library has that owner.
bool is_framework_object(std::string_view path);
bool is_system_object(std::string_view path);

// Whether `function` is the launch stub of the kernel of this plain name.
bool is_stub_of(std::string_view function, std::string_view kernel);

}  // namespace margay::hostcode
