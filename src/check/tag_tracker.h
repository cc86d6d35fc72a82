// For a checker that follows a few rare values from a watched event (program/watch.h) to where they do harm.
//
// A tag sits on one lane of one register. A warp is traced only while it has tags, so the cost of following is paid
// only after an event.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "exec/block.h"
#include "sched/tool.h"

namespace margay::check {

template <class Tag>
class TagTracker : public sched::Tool {
 public:
  // In the running frame. It stays valid until a tag is next set or cleared.
  static const Tag* tag_of(const exec::Warp& warp, const isa::Operand& operand, unsigned lane) {
    const Row* const row = find_row(warp, operand);
    return row != nullptr && has_lane(row->lanes, lane) ? &row->tags[lane] : nullptr;
  }

  void on_warp_start(exec::Warp& warp) override {
    if (Tags* const tags = warp.attachments.find<Tags>()) *tags = {};
  }

  void on_return(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override {
    clear_where(warp, lanes, [&](const Row& row) { return row.frame == &frame; });
  }

  void on_exit(exec::Warp& warp, LaneMask lanes) override {
    clear_where(warp, lanes, [](const Row&) { return true; });
  }

  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override {
    // Its lanes have yet to meet, so it is for on_collective.
    if (instruction.kind == isa::Kind::kCollective) return;
    step(warp, instruction, active);
    if (instruction.kind == isa::Kind::kLatch) clear_dead(warp, instruction);
    Tags& tags = *warp.attachments.find<Tags>();
    if (!tags.rows.empty()) return;
    tags.traced = false;
    warp.trace(*this, false);
  }

  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* /*registers*/,
                     const isa::Operand* operands) override {
    const Tags* const tags = warp.attachments.find<Tags>();
    // Lanes that had to wait for each other meet in scratch rows, which have no tags.
    if (tags != nullptr && tags->traced && operands == collective.operands) step(warp, collective, lanes);
  }

 protected:
  struct Tagged {
    unsigned result;
    unsigned lane;
    Tag tag;
  };

  // Gives the tags of the results of an instruction that has yet to run, and of which some source has a tag.
  virtual std::vector<Tagged> follow(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) = 0;

  void set_tag(exec::Warp& warp, const isa::Operand& operand, unsigned lane, Tag tag) {
    Tags& tags = warp.attachments.find_or_attach<Tags>();
    if (!std::exchange(tags.traced, true)) warp.trace(*this, true);
    Row* row = find_row(warp, operand);
    if (row == nullptr) row = &tags.rows.emplace_back(Row{&warp.frame(), operand.register_offset()});
    row->lanes |= lane_bit(lane);
    row->tags[lane] = std::move(tag);
  }

  static LaneMask tagged_sources(const exec::Warp& warp, const program::Instruction& instruction) {
    LaneMask lanes = 0;
    for (unsigned i = 0; i < instruction.source_count(); ++i) {
      if (const Row* const row = find_row(warp, instruction.source(i))) lanes |= row->lanes;
    }
    return lanes;
  }

 private:
  struct Row {
    const exec::Frame* frame;
    std::uint32_t offset;
    LaneMask lanes = 0;
    PerLane<Tag> tags{};
  };
  struct Tags {
    std::vector<Row> rows;
    bool traced = false;
  };

  static Row* find_row(const exec::Warp& warp, const isa::Operand& operand) {
    Tags* const tags = warp.attachments.find<Tags>();
    if (tags == nullptr || !operand.is_register()) return nullptr;
    for (Row& row : tags->rows) {
      if (row.frame == &warp.frame() && row.offset == operand.register_offset()) return &row;
    }
    return nullptr;
  }

  template <class Matches>
  static void clear_where(exec::Warp& warp, LaneMask lanes, Matches matches) {
    Tags* const tags = warp.attachments.find<Tags>();
    if (tags == nullptr) return;
    for (Row& row : tags->rows) {
      if (matches(row)) row.lanes &= ~lanes;
    }
    std::erase_if(tags->rows, [](const Row& row) { return row.lanes == 0; });
  }

  void step(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) {
    std::vector<Tagged> results;
    if ((tagged_sources(warp, instruction) & active) != 0) results = follow(warp, instruction, active);
    for (const isa::Operand& result : std::span(instruction.operands, instruction.result_count)) {
      if (const Row* const written = find_row(warp, result))
        clear_where(warp, active, [&](const Row& row) { return &row == written; });
    }
    for (Tagged& each : results) set_tag(warp, instruction.operands[each.result], each.lane, std::move(each.tag));
  }

  // Otherwise a value that was dropped could keep a long loop in the interpreter.
  static void clear_dead(exec::Warp& warp, const program::Instruction& latch) {
    const program::Code& code = *warp.frame().code;
    const std::uint32_t here = code.index_of(latch);
    clear_where(warp, warp.running().lanes, [&](const Row& row) {
      return row.frame == &warp.frame() &&
             std::ranges::none_of(code.registers, [&](const program::Code::Register& reg) {
               return reg.row.register_offset() == row.offset && reg.live_from <= here && here <= reg.live_to;
             });
    });
  }
};

}  // namespace margay::check
