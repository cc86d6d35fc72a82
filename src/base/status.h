// CUDA's error codes, numbered as in cudaError_t, so that the core needs no CUDA header.
// Only those that the core itself produces are named; any other cudaError_t may be cast to a Status.
#pragma once

#include <string>

namespace margay {

enum class Status : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kMemoryAllocation = 2,
  kInitializationError = 3,
  kCudartUnloading = 4,
  kInvalidConfiguration = 9,
  kInvalidPitchValue = 12,
  kInvalidSymbol = 13,
  kInvalidDevicePointer = 17,
  kInvalidMemcpyDirection = 21,
  kDevicesUnavailable = 46,
  kMissingConfiguration = 52,
  kPriorLaunchFailure = 53,
  kLaunchMaxDepthExceeded = 65,
  kSyncDepthExceeded = 68,
  kLaunchPendingCountExceeded = 69,
  kInvalidDeviceFunction = 98,
  kInvalidDevice = 101,
  kInvalidKernelImage = 200,
  kDeviceUninitialized = 201,
  kNoKernelImageForDevice = 209,
  kECCUncorrectable = 214,
  kUnsupportedLimit = 215,
  kPeerAccessUnsupported = 217,
  kInvalidPtx = 218,
  kUnsupportedPtxVersion = 222,
  kFileNotFound = 301,
  kInvalidResourceHandle = 400,
  kIllegalState = 401,
  kLossyQuery = 402,
  kSymbolNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kLaunchTimeout = 702,
  kPeerAccessAlreadyEnabled = 704,
  kPeerAccessNotEnabled = 705,
  kSetOnActiveProcess = 708,
  kContextIsDestroyed = 709,
  kAssert = 710,
  kHostMemoryAlreadyRegistered = 712,
  kHostMemoryNotRegistered = 713,
  kHardwareStackError = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidAddressSpace = 717,
  kInvalidPc = 718,
  kLaunchFailure = 719,
  kCooperativeLaunchTooLarge = 720,
  kTensorMemoryLeak = 721,
  kNotPermitted = 800,
  kNotSupported = 801,
  kCdpNotSupported = 811,
  kCdpVersionMismatch = 812,
  kStreamCaptureUnsupported = 900,
  kStreamCaptureInvalidated = 901,
  kStreamCaptureMerge = 902,
  kStreamCaptureUnmatched = 903,
  kStreamCaptureUnjoined = 904,
  kStreamCaptureIsolation = 905,
  kStreamCaptureImplicit = 906,
  kCapturedEvent = 907,
  kStreamCaptureWrongThread = 908,
  kGraphExecUpdateFailure = 910,
  kInvalidClusterSize = 912,
};

// What cudaGetErrorName and cudaGetErrorString return. The text is static and null-terminated.
const char* error_name(Status status);
const char* error_string(Status status);

// A call that the emulated device turns down: the program gets the code, and the user the reason and the remedy.
struct Failure {
  Status status;
  std::string reason;  // "a block of 1,025 threads exceeds the limit of 1,024"
  std::string remedy;  // "use more blocks of fewer threads"; may be empty
};

}  // namespace margay
