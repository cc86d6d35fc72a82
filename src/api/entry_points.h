// The CUDA calls that margay implements, by the names that programs link against.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace margay::api {

// Null if the call is not implemented. A name may end in _ptsz or _ptds. Neither starts the emulated devices.
void* find_runtime_entry(std::string_view name, int cudart_major);
void* find_driver_entry(std::string_view name);

// NVRTC and nvJitLink are NVIDIA's own, and need no GPU. Some of their functions are wrapped, to keep the PTX and the
// source. `exports` are the real functions of the library that has `name`, and the result is what to call instead.
using Exports = std::map<std::string, void*, std::less<>>;
void* wrap_nvrtc(std::string_view name, const Exports& exports, const std::string& source_folder);
void* wrap_nvjitlink(std::string_view name, const Exports& exports);

// Sorted, and without the _ptsz and _ptds forms.
std::vector<std::string_view> runtime_entry_names(int cudart_major);
std::vector<std::string_view> driver_entry_names();

}  // namespace margay::api
