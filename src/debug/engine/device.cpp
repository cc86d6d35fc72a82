#include "debug/engine/device.h"

#include <algorithm>

#include "base/diagnostics.h"

namespace margay::debug {

void Device::add(const sched::Grid& grid) {
  const Lock lock(mutex_);
  grids_[grid.origin->id] = {grid.origin};
  const program::Program* program = &grid.kernel().function.unit().program();
  if (std::ranges::find(programs_, program) == programs_.end()) programs_.push_back(program);
}

void Device::advance(const sched::Grid& grid, State state) {
  const Lock lock(mutex_);
  if (const auto found = grids_.find(grid.origin->id); found != grids_.end()) found->second.state = state;
}

void Device::remove(const sched::Grid& grid) {
  const Lock lock(mutex_);
  grids_.erase(grid.origin->id);
}

std::vector<Device::LiveGrid> Device::grids() const {
  const Lock lock(mutex_);
  std::vector<LiveGrid> all;
  all.reserve(grids_.size());
  for (const auto& [id, grid] : grids_) all.push_back(grid);
  return all;
}

std::vector<const program::Unit*> Device::units() const {
  const Lock lock(mutex_);
  std::vector<const program::Unit*> all;
  for (const program::Program* program : programs_) {
    for (const program::Unit& unit : program->units()) all.push_back(&unit);
  }
  return all;
}

const memory::AddressSpace& Device::space() const {
  const Lock lock(mutex_);
  if (programs_.empty()) throw Error("No kernel has been launched yet.");
  return programs_.front()->space();
}

}  // namespace margay::debug
