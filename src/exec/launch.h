// A grid as its threads see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/attachments.h"
#include "base/recycler.h"
#include "card/launch_rules.h"
#include "hostcode/stack.h"
#include "program/kernel.h"
#include "program/source.h"

namespace margay::exec {

enum class GridId : std::uint64_t {};

enum class StreamKind : std::uint8_t { kHost, kImplicit, kNamed, kFireAndForget, kTail };

// Which grid this is and who launched it. It outlives the grid for as long as a descendant or a tool holds it.
// It is aligned to keep clear of its count of references, which the launch of each child changes.
struct alignas(Recycler::kAlignment) Origin {
  // Deeper grids link to their ancestor at this depth, so that a chain of a million tail launches keeps none alive.
  static constexpr unsigned kLinkedDepth = 32;

  GridId id{};
  const program::Kernel* kernel = nullptr;
  card::LaunchShape shape;
  StreamKind stream = StreamKind::kHost;
  unsigned depth = 0;  // 0 for the host's launch

  // Of a child: the nearest ancestor that is kept, and the thread that launched it.
  std::shared_ptr<const Origin> ancestor;
  program::CodePlace launched_at;
  Dim3 parent_block;
  Dim3 parent_thread;

  // Of the host's launch: return addresses, innermost first, when a tool wants them.
  hostcode::Stack host_stack;
};

// Differs for grids whose launch paths have other kernels. Recursion counts once.
std::uint64_t lineage_of(const Origin* origin);
// "thread (3,0,0) of block (1,0,0)"
std::string describe_thread(Dim3 thread, Dim3 block);
// "refine, launched at tree.cu:42 by split"
std::string describe_launch_path(const Origin& origin);

struct Launch {
  std::shared_ptr<Origin> origin;
  std::vector<std::byte, Recycled<std::byte>> parameters;
  Address workspace;  // for grid.sync(); null unless the launch is cooperative
  const card::Card* card = nullptr;
  std::uint64_t stack_limit = 0;  // cudaLimitStackSize
  program::Watches watches = 0;   // tools add to these before the grid starts
  Attachments attachments;

  const program::Kernel& kernel() const { return *origin->kernel; }
  const card::LaunchShape& shape() const { return origin->shape; }
};

}  // namespace margay::exec
