// Follows undefined values through a warp's registers, and between them and memory.
#pragma once

#include "check/uninitialized/origins.h"
#include "check/uninitialized/shadows.h"

namespace margay::check {

// The undefined bytes among a child's arguments.
struct ParameterTaints {
  std::vector<Taint> bytes;
};

class WarpTracker : public sched::Tool {
 public:
  explicit WarpTracker(Reporter& reporter) : origins_(reporter) {}

  void on_warp_start(exec::Warp& warp) override;
  void on_call(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override;
  void on_return(exec::Warp& warp, exec::Frame& frame, LaneMask lanes) override;
  void on_exit(exec::Warp& warp, LaneMask lanes) override;
  void on_instruction(exec::Warp& warp, const program::Instruction& instruction, LaneMask active) override;
  void on_access(exec::Warp& warp, const exec::Access& access) override;
  void on_tensor_memory(exec::Warp& warp, const exec::TensorEvent& event) override;
  void on_collective(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                     const isa::Operand* operands) override;
  void on_cancel_response(exec::Warp& warp, const program::Instruction& request, unsigned lane,
                          bool cancelled) override;

 protected:
  Origins& origins() { return origins_; }

 private:
  ShadowRegisters& start_tracing(exec::Warp& warp);
  void start_registers(exec::Warp& warp, const exec::Frame& frame, LaneMask lanes);
  void check_use(exec::Warp& warp, const program::Instruction& instruction, const ShadowRegisters& registers,
                 const isa::Operand& row, LaneMask active, std::string_view use);
  void check_uses(exec::Warp& warp, const program::Instruction& instruction, const ShadowRegisters& registers,
                  LaneMask active);
  // The lanes of a shuffle whose source is not taking part.
  std::pair<LaneMask, Taint> stray_lanes(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes,
                                         std::byte* registers, const isa::Operand* operands);
  void meet_across(exec::Warp& warp, const program::Instruction& collective, LaneMask lanes, std::byte* registers,
                   const isa::Operand* operands);
  void load_parameter(exec::Warp& warp, const program::Instruction& instruction, LaneMask active);

  std::vector<Taint> read_taints(exec::Warp& warp, const exec::Access& access, const AccessShadow& shadow,
                                 unsigned lane);
  void read(exec::Warp& warp, const exec::Access& access, const AccessShadow& shadow);
  void write(exec::Warp& warp, const exec::Access& access, const AccessShadow& shadow);
  void update(exec::Warp& warp, const exec::Access& access, const AccessShadow& shadow);
  void store_taint(exec::Warp& warp, const exec::Access& access, const AccessShadow& shadow, unsigned lane,
                   std::uint32_t index, Taint taint);

  Origins origins_;
};

}  // namespace margay::check
