// The driver's error log, which tells the program's callbacks why a call failed. The words are margay's own.
#pragma once

#include <cstddef>
#include <string_view>

#include "device/object.h"

namespace margay::device {

// As CUlogsCallback.
using LogFunction = void (*)(void* data, int level, char* message, std::size_t length);

Handle add_log_callback(LogFunction function, void* data);
void remove_log_callback(const void* handle);

// Lets go of the call's lock while the callbacks run.
void log_error(std::string_view call, std::string_view reason);

}  // namespace margay::device
