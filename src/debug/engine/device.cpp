#include "debug/engine/device.h"

#include <unistd.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "sched/dispatcher.h"

namespace margay::debug {

void Device::add(const sched::Grid& grid) {
  const Lock lock(mutex_);
  grids_[grid.origin->id] = {.origin = grid.origin, .launching_thread = grid.origin->ancestor ? 0 : gettid()};
  const program::Program* program = &grid.kernel().function.unit().program();
  if (std::ranges::find(programs_, program) == programs_.end()) programs_.push_back(program);
}

void Device::advance(const sched::Grid& grid, State state) {
  const Lock lock(mutex_);
  if (const auto found = grids_.find(grid.origin->id); found != grids_.end()) found->second.state = state;
}

void Device::add_host_work(sched::Work& work) {
  const Lock lock(mutex_);
  host_work_[&work] = work.weak_from_this();
}

void Device::remove(const sched::Work& work) {
  const Lock lock(mutex_);
  host_work_.erase(&work);
  if (work.kind() == sched::WorkKind::kGrid) grids_.erase(static_cast<const sched::Grid&>(work).origin->id);
}

void Device::run_to_rest() const {
  Lock lock(mutex_);
  const auto pending = host_work_;
  lock.unlock();
  for (const auto& [key, held] : pending) {
    const sched::WorkPtr work = held.lock();
    if (work && !scheduler_()->dispatcher().wait_while_moving(*work)) return;
  }
}

pid_t Device::launching_thread(exec::GridId grid) const {
  const Lock lock(mutex_);
  const auto found = grids_.find(grid);
  return found != grids_.end() ? found->second.launching_thread : 0;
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
  const sched::Scheduler* const scheduler = scheduler_();
  if (scheduler == nullptr) throw Error("The program has not used the device yet.");
  return scheduler->space();
}

}  // namespace margay::debug
