// Tells `margay check` about the blocks of a home-made pool, so that each has bounds, a lifetime and unset contents.
//
//   margay_pool_add(slab, slab_bytes);                      // for each range that the pool gets from CUDA
//   margay_pool_allocate(block, bytes, stream, "weights");  // as it hands a block out
//   margay_pool_free(block);                                // as it takes one back
//
// Copy this file into your project, under this name. It needs no library but -ldl, and without margay each call tests
// one pointer. SPDX-License-Identifier: Apache-2.0
#pragma once

#include <dlfcn.h>

#include <cstddef>

// Margay's library is loaded by the first CUDA call, and so before there is any memory to describe.
template <class Function>
static inline Function* margay_pool_function(const char* name) {
  void* const library = dlopen("libmargay.so", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

// From now on, only the blocks in this range may be accessed. The pool ends when the range is freed.
static inline void margay_pool_add(const void* start, std::size_t bytes) {
  static const auto add = margay_pool_function<void(const void*, std::size_t)>("margay_pool_add_v1");
  if (add != nullptr) add(start, bytes);
}

// `bytes` is what was asked for, before any rounding up. The stream, a cudaStream_t, and the name are for reports.
static inline void margay_pool_allocate(const void* block, std::size_t bytes, const void* stream = nullptr,
                                        const char* name = nullptr) {
  static const auto allocate =
      margay_pool_function<void(const void*, std::size_t, const void*, const char*)>("margay_pool_allocate_v1");
  if (allocate != nullptr) allocate(block, bytes, stream, name);
}

// Work that was submitted before this call may still use the block.
static inline void margay_pool_free(const void* block) {
  static const auto release = margay_pool_function<void(const void*)>("margay_pool_free_v1");
  if (release != nullptr) release(block);
}
