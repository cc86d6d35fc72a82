// A faster way to run a warp than the interpreter, which it falls back on. Each worker has its own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace margay::exec {

class Block;
class Environment;
class Warp;
enum class After : std::uint8_t;

class Tier {
 public:
  virtual ~Tier() = default;

  // Before the warps of `block` take turns. Returns whether run_in_step can serve it: the kernel must be compiled, and
  // no tool or policy may care how they take turns.
  virtual bool prepare(Block& block) = 0;
  // All live warps are runnable, and none is at a barrier. Runs them for as long as they keep in step, and names the
  // one that fell out, if any.
  virtual std::optional<unsigned> run_in_step(Block& block, std::int32_t& budget) = 0;
  // As interpret_group, but it may go on with the other groups of the frame, in the interpreter's order.
  virtual After run_group(Warp& warp, std::int32_t& budget) = 0;
};

using TierMaker = std::function<std::unique_ptr<Tier>(Environment&)>;

}  // namespace margay::exec
