// How the margay command and the processes of a run talk: through a private folder, which kFolderVariable names.
//
// The command writes the options once, in a section for each tool. The processes append records, one line of JSON in
// one write each, as soon as they know something, so that a crash loses nothing that was known. When they have all
// ended, the command reads the records and gives one verdict.
#pragma once

#include <csignal>

namespace margay::session {

inline constexpr const char* kFolderVariable = "MARGAY_RUN_FOLDER";

inline constexpr const char* kOptionsFile = "/options.json";
inline constexpr const char* kRecordsFile = "/records.jsonl";
// A process that cannot write a record removes this file, which it can do even on a full disk.
inline constexpr const char* kIntactFile = "/intact";

// The section of options that configures the emulated device.
inline constexpr const char* kDeviceSection = "device";

// The path of the cache folder.
inline constexpr const char* kCacheSection = "cache";

// What the hooks in src/python read: {"torch_kernels"}. They lie in this folder beside margay's libraries.
inline constexpr const char* kPythonSection = "python";
inline constexpr const char* kPythonHooksFolder = "python";

// Asks for, and holds, records of {"kernel", "threads", "dynamic_shared", "largest_grid", "estimated"}.
inline constexpr const char* kCooperativeSection = "cooperative";

// Margay's own sections of records.
inline constexpr const char* kAttached = "attached";      // {"program"}: the process uses CUDA
inline constexpr const char* kRan = "ran";                // {}: it has sent work to the device
inline constexpr const char* kAbandoned = "abandoned";    // {}: it has exited before a tool saw all of that work
inline constexpr const char* kListening = "listening";    // {}: it will answer describe_signal()
inline constexpr const char* kDescribed = "described";    // {}: it has answered
inline constexpr const char* kRefused = "refused";        // {"message"}
inline constexpr const char* kDeadlocked = "deadlocked";  // {"message"}
inline constexpr const char* kNested = "nested";          // the result of a margay command that the program started

// Asks a process to print where its grids and warps stand. Few programs use the upper real-time signals.
inline int describe_signal() {
  return SIGRTMAX - 5;
}

}  // namespace margay::session
