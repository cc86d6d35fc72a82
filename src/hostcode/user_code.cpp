#include "hostcode/user_code.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

namespace margay::hostcode {
namespace {

using Words = std::initializer_list<std::string_view>;

constexpr std::string_view kStub = "__device_stub_";

struct HeaderLibrary {
  Owner owner;
  std::string_view prefix;  // of its functions
  std::string_view folder;
};

constexpr HeaderLibrary kHeaderLibraries[] = {
    {Owner::kCub, "cub::", "/cub/"},
    {Owner::kThrust, "thrust::", "/thrust/"},
    {Owner::kLibcudacxx, "cuda::std::", "/cuda/std/"},
    {Owner::kLibcudacxx, "cuda::", "/cuda/__"},
    {Owner::kCooperativeGroups, "cooperative_groups::", "/cooperative_groups"},
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool starts_with_any(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

std::string_view after_last(std::string_view text, char separator) {
  return text.substr(text.rfind(separator) + 1);
}

// /usr/local/cuda/include, /opt/cuda-12.4/include, .../cuda/12.4/include and .../nvidia/cu13/include, but not a
// project's own src/cuda/include.
bool in_toolkit_includes(std::string_view path) {
  const std::size_t include = path.find("/include/");
  if (include == std::string_view::npos) return false;
  const std::string_view root = path.substr(0, include);
  if (root == "/usr/local/cuda" || root == "/opt/cuda" || contains(root, "-packages/nvidia/")) return true;
  const std::string_view versioned = root.substr(0, root.find_last_not_of("0123456789.") + 1);
  return versioned != root && (versioned.ends_with("/cuda-") || versioned.ends_with("/cuda/"));
}

// In a framework's installed package, or in Python's own library.
bool in_framework(std::string_view path) {
  constexpr std::string_view kPackages = "-packages/";
  if (const std::size_t at = path.rfind(kPackages); at != std::string_view::npos) {
    return starts_with_any(
        path.substr(at + kPackages.size()),
        {"torch/", "triton/", "cupy/", "cupyx/", "cupy_backends/", "numba/", "numba_cuda/", "cuda/", "pycuda/", "jax/",
         "jaxlib/", "jax_plugins/", "_pytest/", "pytest/", "pluggy/", "xdist/", "execnet/"});
  }
  return path.starts_with("<frozen ") || contains_any(path, {"/lib/python3.", "/lib64/python3.", "/margay_hooks/"});
}

bool has_toolkit_name(std::string_view function) {
  // cuda_runtime.h wraps many calls in templates of the same name, such as cudaMalloc<float>.
  const bool runtime_wrapper =
      function.starts_with("cuda") && function.size() > 4 && function[4] >= 'A' && function[4] <= 'Z';
  return runtime_wrapper || starts_with_any(function, {"__", "_start", "std::"});
}

// "split" from "tree::split<int>".
std::string_view unqualified(std::string_view name) {
  return after_last(name.substr(0, name.find('<')), ':');
}

}  // namespace

std::string normal_path(std::string_view path) {
  return std::filesystem::path(path).lexically_normal();
}

bool is_user_file(std::string_view path) {
  const std::string normal = normal_path(path);
  const std::string_view name = after_last(normal, '/');
  if (name.empty() || name.starts_with("tmpxft_") || contains(name, ".cudafe1.") || name == "link.stub") return false;
  if (name == "margay_pool.h") return false;
  if (starts_with_any(normal, {"/usr/include/", "/usr/lib/"}) || in_toolkit_includes(normal) || in_framework(normal))
    return false;
  return !contains_any(
      normal, {"/targets/x86_64-linux/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/usr/include/",
               "/include/cccl/", "/include/crt/", "/include/thrust/", "/include/cub/", "/include/cuda/std/",
               "/include/cooperative_groups", "/thrust/thrust/", "/cub/cub/", "/libcudacxx/include/"});
}

Owner owner_of(std::string_view function, std::string_view file) {
  if (contains(function, kStub)) return Owner::kLaunchStub;
  if (!file.empty() && is_user_file(file)) return Owner::kUser;
  if (in_framework(file) || (file.empty() && starts_with_any(function, {"at::", "c10::"}))) return Owner::kFramework;
  for (const HeaderLibrary& library : kHeaderLibraries) {
    if (function.starts_with(library.prefix)) return library.owner;
  }
  for (const HeaderLibrary& library : kHeaderLibraries) {
    if (contains(file, library.folder)) return library.owner;
  }
  return file.empty() && !has_toolkit_name(function) ? Owner::kUser : Owner::kToolkit;
}

bool is_framework_object(std::string_view path) {
  return in_framework(path);
}

bool is_system_object(std::string_view path) {
  return starts_with_any(after_last(path, '/'),
                         {"libc.so", "libc-2.", "ld-linux", "libpthread", "libstdc++.", "libc++.", "libgcc_s.",
                          "libgomp.", "libasan.", "libtsan.", "libffi.", "[vdso"});
}

bool is_stub_of(std::string_view function, std::string_view kernel) {
  const std::size_t stub = function.find(kStub);
  const std::string_view name = unqualified(kernel);
  if (stub == std::string_view::npos || name.empty()) return false;
  // A template's is __wrapper__device_stub_NAME<...>; any other's ends in the kernel's mangled name.
  const std::string_view rest = function.substr(stub + kStub.size());
  return rest.substr(0, rest.find('<')) == name || contains(rest, std::to_string(name.size()) + std::string(name));
}

}  // namespace margay::hostcode
