#include <fmt/core.h>

#include "base/diagnostics.h"
#include "base/text.h"
#include "card/card.h"
#include "card/timing.h"
#include "cli/commands.h"

namespace margay::cli {
namespace {

using card::Card;

std::string_view yes_or_no(bool value) {
  return value ? "yes" : "no";
}

std::string_view dynamic_parallelism(const Card& card) {
  if (card.cdp1) return card.cdp2 ? "CDP1, CDP2" : "CDP1";
  return card.cdp2 ? "CDP2" : "no";
}

std::string gibibytes(std::uint64_t bytes) {
  return fmt::format("{:.3g} GiB", static_cast<double>(bytes) / (1 << 30));
}

std::string kibibytes(unsigned bytes) {
  return fmt::format("{:g} KiB", bytes / 1024.0);
}

std::string list_cards() {
  constexpr std::string_view kRow = "{:<13} {:<10} {:>10} {:>4} {:>9}  {:<11} {:<12} {:<9} {}\n";
  std::string text = fmt::format(kRow, "NAME", "GENERATION", "CAPABILITY", "SMS", "MEMORY", "NESTING", "COOPERATIVE",
                                 "CLUSTERS", "PLATFORM");
  for (const std::string& name : card::built_in_names()) {
    const Card card = card::load(name);
    text += fmt::format(kRow, card.id, card.architecture, card::capability_text(card.capability), card.multiprocessors,
                        gibibytes(card.memory_bytes), dynamic_parallelism(card), yes_or_no(card.cooperative_launch),
                        yes_or_no(card.clusters), card::platform_text(card.platform));
  }
  return text +
         fmt::format("\nThe default is {}. `margay devices NAME` describes one card.\n", card::default_for(0).id);
}

std::string nesting_text(const Card& card) {
  if (!card.cdp1 && !card.cdp2) return "no";
  std::string text =
      fmt::format("{}; {} pending launches", dynamic_parallelism(card), with_commas(card.limits.pending_launches));
  if (card.cdp1)
    text += fmt::format("; CDP1 nests to depth {} and synchronises to {}", card.nesting_depth, card.limits.sync_depth);
  return text;
}

std::string describe_card(const Card& card) {
  const std::pair<std::string_view, std::string> rows[] = {
      {"Compute capability",
       card::capability_text(card.capability) + (card.architecture.empty() ? "" : " (" + card.architecture + ")")},
      {"Platform", card::platform_text(card.platform)},
      {"Memory", fmt::format("{}, {}-bit bus at {} MHz, {} of L2", gibibytes(card.memory_bytes), card.memory_bus_bits,
                             with_commas(card.memory_clock_khz / 1000), kibibytes(card.l2_bytes))},
      {"Multiprocessors", fmt::format("{} at {} MHz", card.multiprocessors, with_commas(card.clock_khz / 1000))},
      {"Each multiprocessor",
       fmt::format("{} threads, {} blocks, {} registers, {} shared", with_commas(card.threads_per_multiprocessor),
                   card.blocks_per_multiprocessor, with_commas(card.registers_per_multiprocessor),
                   kibibytes(card.shared_per_multiprocessor))},
      {"Each block", fmt::format("{} threads within {}, {} registers a thread", with_commas(card.threads_per_block),
                                 to_string(card.max_block), card.registers_per_thread)},
      {"Shared memory a block",
       fmt::format("{}, or {} by opting in", kibibytes(card.shared_per_block), kibibytes(card.shared_per_block_optin))},
      {"Grids", fmt::format("within {}, {} at once", to_string(card.max_grid), card.resident_grids)},
      {"Dynamic parallelism", nesting_text(card)},
      {"Cooperative launch", std::string(card.cooperative_multi_device_launch ? "yes, across devices too"
                                                                              : yes_or_no(card.cooperative_launch))},
      {"Clusters", card.clusters ? fmt::format("{} blocks, or {} by opting in", card.blocks_per_cluster,
                                               card.blocks_per_cluster_non_portable)
                                 : "no"},
      {"Tensor cores", std::string(yes_or_no(card.tensor_cores))},
      {"Independent threads",
       card.independent_thread_scheduling ? "yes" : "no, though margay schedules them independently"},
      {"Figures", card.measured ? "read from a real card" : "not read from a real card"},
      {"Cost model", card.timing->calibrated ? "calibrated on a real card" : "uncalibrated"},
  };
  std::string text = fmt::format("{}: {}\n\n", card.id, card.name);
  for (const auto& [label, value] : rows) text += fmt::format("  {:<23} {}\n", label, value);
  return text;
}

int show_devices(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw Error("`margay devices` describes one card at a time");
  print(arguments.operands.empty() ? list_cards() : describe_card(card::load(arguments.operands.front())));
  return 0;
}

}  // namespace

Command devices_command() {
  return {
      .name = "devices",
      .operands = "[NAME|FILE]",
      .summary = "list the device profiles, or describe_card one",
      .description =
          "Lists the cards that margay can be, or describes one. A profile of your own is a TOML file, which can "
          "extend a built-in card; describing it also checks it.",
      .examples = {{"margay devices gtx1080-wddm", "Describe a built-in card."},
                   {"margay devices mine.toml", "Check and describe_card your own profile."}},
      .run = show_devices,
  };
}

}  // namespace margay::cli
