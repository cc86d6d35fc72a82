// Advice is found by trying it: each candidate rewrites the graph, which is then replayed. Margay knows what a change
// would cost, not whether it keeps the program right, so each message says what it assumes.
#pragma once

#include "profile/model/kernel_times.h"

namespace margay::profile {

struct Advice {
  std::string action;  // serialize, threshold, aggregate, use-streams, parallelize, or the name of a Remedy
  Place place;
  double estimated_us = 0;  // of the whole run, with this one change
  std::string message;
  std::string sketch;  // a few lines of CUDA
  std::optional<std::uint64_t> threshold;
  std::uint32_t kernel = 0;  // that it is about
};

// The best first.
std::vector<Advice> advise(const Run& run, const Timeline& timeline, std::span<const KernelTime> times,
                           const card::Card& card);

}  // namespace margay::profile
