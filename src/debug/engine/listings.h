// Tables of grids, blocks, warps and lanes, with what each waits for; and the code of a function.
#pragma once

#include "debug/engine/inspector.h"

namespace margay::debug {

// "grid 2 (refine), block (1,0,0), thread (3,0,0)"
std::string describe_focus(const Thread& thread);

// The live grids as the tree of their launches.
std::string list_grids(const Scene& scene, const std::optional<Thread>& focus);
// Those that have started and not ended.
std::string list_blocks(const Scene& scene, const std::optional<Thread>& focus);
// Of the block in focus; a warp that has diverged has a row for each group of lanes.
std::string list_warps(const Scene& scene, const Thread& focus);
std::string list_lanes(const Scene& scene, const Thread& focus);
// Of the block in focus: its mbarriers, and the copies and products that its warps have in flight.
std::string list_pipelines(const Thread& focus);
// The one that runs the thread.
std::string describe_device(const Thread& focus);
// For editors: the lanes of the warp in focus, and a thread of each of some other warps.
std::vector<Item> list_threads(const Scene& scene, const std::optional<Thread>& focus);

// By words such as "grid 2 block (1,0,0) thread 3"; what they leave out stays as it is if it can. Throws Error.
Thread choose_thread(const Scene& scene, const std::optional<Thread>& focus, std::string_view words);

// "<+12>:\tadd.s32 %r3, %r1, %r2;"
std::string describe_instruction(const program::Code& code, const program::Instruction& instruction);
// With the letter s or m, lines of the source are named too.
std::string disassemble(const Level& level, std::string_view letters);

}  // namespace margay::debug
