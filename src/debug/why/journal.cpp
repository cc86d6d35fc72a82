#include "debug/why/journal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "debug/why/subject.h"

namespace margay::debug {
namespace {

// Without its sign, the bits of a real number are in the order of its magnitude, with infinity and then NaN on top.
template <class Bits>
Subject largest_element(const sched::Effect& effect, ptx::Type type) {
  const Bits without_sign = ptx::is_float(type) ? Bits(~Bits{0}) >> 1 : ~Bits{0};
  const memory::Allocation& allocation = *effect.region.allocation;
  Subject largest{.address = effect.region.address.value(), .type = type};
  effect.for_each_range([&](std::uint64_t start, std::uint64_t length) {
    for (std::uint64_t at = start; at + sizeof(Bits) <= start + length; at += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, allocation.bytes + at, sizeof bits);
      if (at != effect.start() && (bits & without_sign) <= (largest.bits & without_sign)) continue;
      largest.address = allocation.address.value() + at;
      largest.bits = bits;
    }
  });
  const std::uint64_t index = (largest.address - effect.region.address.value()) / sizeof(Bits);
  largest.name = fmt::format("{}[{}]", effect.argument.empty() ? "input" : effect.argument, index);
  return largest;
}

Subject most_suspicious_element(const sched::Effect& effect) {
  const ptx::Type type = isa::element_of(effect.element);
  switch (ptx::size_of(type)) {
    case 8:
      return largest_element<std::uint64_t>(effect, type);
    case 4:
      return largest_element<std::uint32_t>(effect, type);
    case 2:
      return largest_element<std::uint16_t>(effect, type);
    default:
      return largest_element<std::uint8_t>(effect, ptx::Type::kU8);
  }
}

}  // namespace

Link link_on_host(hostcode::Stack stack) {
  const std::optional<hostcode::Frame> frame = stack.user_frame();
  Link link{.agent = stack.empty() ? "" : "the host"};
  if (frame) link.place = {.function = frame->function, .file = frame->file, .line = frame->line};
  return link;
}

std::optional<std::uint64_t> Journal::Region::index_of(std::uint64_t address) const {
  std::uint64_t offset = address - place.address.value();
  const std::uint64_t slice = extent.depth > 1 && place.slice_pitch > 0 ? offset / place.slice_pitch : 0;
  offset -= slice * place.slice_pitch;
  const std::uint64_t row = extent.height > 1 && place.pitch > 0 ? offset / place.pitch : 0;
  offset -= row * place.pitch;
  if (slice >= extent.depth || row >= extent.height || offset >= extent.width) return std::nullopt;
  return (((slice * extent.height) + row) * extent.width) + offset;
}

std::uint64_t Journal::Region::address_of(std::uint64_t index) const {
  return place.address.value() + place.row_offset(extent, index / extent.width) + (index % extent.width);
}

Journal::Region Journal::region_of(const sched::Effect& effect) {
  const sched::Region& region = effect.region;
  return {.place = {region.address, region.pitch, region.slice_pitch},
          .extent = effect.extent,
          .argument = effect.argument,
          .is_pageable = !region.allocation,
          .host_can_write = !region.allocation || is_host_visible(region.allocation->kind)};
}

void Journal::add(const sched::Operation& operation, std::uint64_t event) {
  const sched::Action& action = operation.action;
  Entry entry{.event = event, .call = action.call, .stack = operation.host_stack};
  for (const sched::Effect& effect : action.effects) {
    if (effect.writes()) entry.written.push_back(region_of(effect));
    if (!effect.reads()) continue;
    if (action.flow == sched::Action::Flow::kCopy) {
      entry.copied = region_of(effect);
    } else if (effect.fits() && effect.span() > 0) {
      entry.inputs.push_back(most_suspicious_element(effect));
    }
  }
  std::ranges::sort(entry.inputs, std::greater(), [](const Subject& input) {
    return std::tuple(finiteness_of(input.type, input.bits), ptx::is_float(input.type),
                      magnitude_of(input.type, input.bits));
  });
  if (!entry.written.empty()) keep(std::move(entry));
}

void Journal::add(const memory::Allocation& allocation, std::uint64_t event) {
  if (allocation.kind == memory::Kind::kInternal) return;
  const bool is_variable = memory::is_variable(allocation.kind);
  keep({.event = event,
        .stack = is_variable ? hostcode::Stack() : hostcode::Stack::capture(),
        .written = {{.place = {allocation.address},
                     .extent = {allocation.size},
                     .host_can_write = is_host_visible(allocation.kind)}},
        .has_initial_value = is_variable});
}

void Journal::keep(Entry entry) {
  const Lock lock(mutex_);
  entries_.push_back(std::move(entry));
  if (entries_.size() <= kMostEntries) return;
  entries_.pop_front();
  ++forgotten_;
}

bool Journal::is_whole() const {
  const Lock lock(mutex_);
  return forgotten_ == 0;
}

std::optional<Journal::Write> Journal::last_write(const Subject& subject) const {
  const Lock lock(mutex_);
  for (std::size_t index = entries_.size(); index-- > 0;) {
    const Entry& entry = entries_[index];
    const Tick tick{entry.event, Tick::kLast};
    if (tick > subject.before || forgotten_ + index >= subject.operations) continue;
    for (const Region& written : entry.written) {
      if (!written.index_of(subject.address)) continue;
      return Write{tick, explain(entry, written, subject, forgotten_ + index), entry.copied && written.host_can_write};
    }
  }
  return std::nullopt;
}

void Journal::explain_copy(const Entry& entry, std::uint64_t index, Subject source, Link& link) {
  if (entry.copied->is_pageable) {
    link.note = fmt::format("{} copied it from the host's memory, at byte {} of the copy.", entry.call, index);
    return;
  }
  link.note = fmt::format("{} copied it.", entry.call);
  source.address = entry.copied->address_of(index);
  source.name = fmt::format("byte {} of the source", index);
  link.inputs.push_back({describe(source), source});
}

Link Journal::explain(const Entry& entry, const Region& written, const Subject& subject, std::uint64_t serial) {
  Link link = link_on_host(entry.stack);
  link.result = describe(subject);
  const auto just_before = [&](Subject input) {
    input.before = {entry.event, Tick::kLast};
    input.operations = serial;
    input.thread_wrote = false;
    return input;
  };
  if (entry.call.empty()) {
    link.note = entry.has_initial_value ? "It is the variable's initial value."
                                        : "No kernel, copy or library call has written it since it was allocated.";
  } else if (entry.copied) {
    explain_copy(entry, *written.index_of(subject.address), just_before(subject), link);
  } else {
    link.note = fmt::format("{} wrote it{}.", entry.call, written.argument.empty() ? "" : ", in " + written.argument);
    if (!entry.inputs.empty()) link.note += " Of each array that it read, this is the largest element.";
    for (const Subject& input : entry.inputs) link.inputs.push_back({describe(input), just_before(input)});
  }
  if (written.host_can_write) link.note += " The host's own code may have changed it since.";
  link.is_last = link.inputs.empty();
  return link;
}

}  // namespace margay::debug
