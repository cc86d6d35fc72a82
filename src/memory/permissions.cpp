#include "memory/permissions.h"

namespace margay::memory {
namespace {

std::optional<Rights> peer_rights(const PermissionTable& table, int peer) {
  for (const int key : {peer, PermissionTable::kAllPeers}) {
    if (const auto found = table.peers.find(key); found != table.peers.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

Rights LaunchPermissions::at(const Allocation& allocation, Address address) const {
  // No table can be expected to list what the host did not allocate.
  const bool listable = !is_variable(allocation.kind) && allocation.kind != Kind::kHeap &&
                        allocation.kind != Kind::kArray && allocation.kind != Kind::kInternal;
  const bool of_peer = allocation.device != device && !is_host_visible(allocation.kind);
  Rights left = kAllRights;
  for (const PermissionTable& table : tables) {
    if (const auto* range = table.ranges.find(address)) return left & range->value;
    if (const auto rights = of_peer ? peer_rights(table, allocation.device) : std::nullopt) return left & *rights;
    if (listable) left &= ~table.withheld;
  }
  return left;
}

PermissionTable* Permissions::find(TableId id) {
  in_use_ = true;
  const auto found = tables_.find(id);
  return found != tables_.end() ? &found->second : nullptr;
}

Permissions::TableId Permissions::add_table() {
  return tables_.try_emplace(TableId{++tables_made_}).first->first;
}

Permissions::TableId Permissions::table_of_device(int device) {
  const Lock lock(mutex_);
  if (!of_device_.contains(device)) of_device_[device] = add_table();
  return of_device_[device];
}

Permissions::TableId Permissions::create_table(Rights withheld) {
  const Lock lock(mutex_);
  const TableId id = add_table();
  tables_[id].withheld = withheld;
  return id;
}

void Permissions::destroy(TableId id) {
  const Lock lock(mutex_);
  if (id != TableId::kProcess) tables_.erase(id);
  std::erase_if(bindings_, [&](const auto& entry) { return entry.second.id == id; });
}

void Permissions::clear(TableId id) {
  const Lock lock(mutex_);
  if (PermissionTable* table = find(id)) *table = {.withheld = table->withheld};
}

void Permissions::assign(TableId id, Address address, std::uint64_t size, std::optional<Rights> rights) {
  const Lock lock(mutex_);
  PermissionTable* const table = find(id);
  if (table == nullptr) return;
  if (rights) {
    table->ranges.assign(address, address + size, *rights);
  } else {
    table->ranges.erase(address, address + size);
  }
}

void Permissions::assign_peer(TableId id, int peer, std::optional<Rights> rights) {
  const Lock lock(mutex_);
  PermissionTable* const table = find(id);
  if (table == nullptr) return;
  if (peer == PermissionTable::kAllPeers) table->peers.clear();
  table->peers.erase(peer);
  if (rights) table->peers[peer] = *rights;
}

void Permissions::bind(TableId id, Rights withheld) {
  const Lock lock(mutex_);
  const PermissionTable* const table = find(id);
  if (table == nullptr) return;
  Binding& binding = bindings_[std::this_thread::get_id()] = {id, *table};
  binding.table.withheld |= withheld;
}

void Permissions::unbind() {
  const Lock lock(mutex_);
  bindings_.erase(std::this_thread::get_id());
}

void Permissions::forget(Address address, std::uint64_t size) {
  if (!in_use()) return;
  const Lock lock(mutex_);
  for (auto& [id, table] : tables_) table.ranges.erase(address, address + size);
}

LaunchPermissions Permissions::for_launch(int device) const {
  LaunchPermissions permissions{.device = device};
  if (!in_use()) return permissions;
  const Lock lock(mutex_);
  if (const auto bound = bindings_.find(std::this_thread::get_id()); bound != bindings_.end())
    permissions.tables.push_back(bound->second.table);
  if (const auto own = of_device_.find(device); own != of_device_.end() && tables_.contains(own->second))
    permissions.tables.push_back(tables_.at(own->second));
  permissions.tables.push_back(tables_.at(TableId::kProcess));
  return permissions;
}

}  // namespace margay::memory
