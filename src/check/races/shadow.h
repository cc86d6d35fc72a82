// The ShadowCells of one allocation. They take memory only where they are touched, and each has its own lock.
#pragma once

#include "check/races/footprint.h"
#include "check/races/shadow_cell.h"

namespace margay::check::races {

class Shadow {
 public:
  explicit Shadow(std::uint64_t bytes);
  ~Shadow();
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  void access(const Record& stamp, const Footprint& footprint, const Accessor& accessor);
  void check(const Record& stamp, const Footprint& footprint, const Accessor& accessor);
  void remember(const Record& stamp, const Footprint& footprint, const HistoryContext& context);

 private:
  void prefetch(const Footprint& scattered) const;
  template <class Visit>
  void for_each_cell(const Record& stamp, const Footprint& footprint, Visit visit);

  std::uint64_t count_;
  SparseArray<ShadowCell> cells_;
  WordLayers layers_;
  std::atomic<bool> has_overflows_ = false;
  std::atomic<bool> has_rows_ = false;
};

}  // namespace margay::check::races
