#include "card/card.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <tuple>

#include "base/diagnostics.h"
#include "base/embedded_file.h"
#include "base/text.h"
#include "card/builder.h"

namespace margay::card {

std::span<const EmbeddedFile> built_in_files();

namespace {

constexpr std::int64_t kFormat = 1;
constexpr std::string_view kExtension = ".toml";
constexpr std::string_view kDefaultCard = "h100";
// Far more than any real chain of `extends`, so that a longer one is a loop.
constexpr unsigned kLongestChain = 16;
// Profiles are a few kilobytes. The bound keeps a mistaken path, to a data set or a device, from being read whole.
constexpr std::size_t kLargestProfile = 1 << 20;

struct Source {
  std::string origin;
  std::string text;
  bool built_in = false;
};

std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}

std::string stem_of(std::string_view path) {
  path = base_name(path);
  if (path.ends_with(kExtension)) path.remove_suffix(kExtension.size());
  return std::string(path);
}

std::optional<Source> built_in_source(const std::string& file_name) {
  const auto files = built_in_files();
  const auto found = std::ranges::find(files, file_name, &EmbeddedFile::name);
  if (found == files.end()) return std::nullopt;
  return Source{file_name, std::string(found->text), true};
}

std::string read_profile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  int error = errno;
  std::string text;
  ssize_t got = -1;
  if (file >= 0) {
    char piece[4096];
    while (text.size() <= kLargestProfile && (got = read(file, piece, sizeof piece)) > 0) text.append(piece, got);
    error = errno;
    close(file);
  }
  if (got < 0) throw Error(fmt::format("cannot read the device profile {}: {}", path, std::strerror(error)));
  if (got > 0) throw Error(fmt::format("{} is too large to be a device profile", path));
  return text;
}

// People often type nvcc's name for an architecture.
std::string likeliest_card(const std::string& name) {
  const std::vector<std::string> names = built_in_names();
  for (const std::string& each : names) {
    if (name == fmt::format("sm_{}", load(each).capability)) return each;
  }
  return nearest_name(name, names);
}

[[noreturn]] void unknown_card(const std::string& name) {
  if (name.find(',') != std::string::npos) throw Error("only `margay check` takes a list of devices; name one");
  throw Error(
      fmt::format("unknown device `{}`; did you mean `{}`? The built-in cards are {}, and a path names a "
                  "profile of your own.",
                  name, likeliest_card(name), joined(built_in_names(), ", ")));
}

// A built-in card's name wins over a file of that name, so that a command means the same in every folder.
Source find_source(const std::string& name, const std::string& folder) {
  const bool has_folder = name.find('/') != std::string::npos;
  if (!has_folder) {
    std::string lower = name;
    for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    if (auto source = built_in_source(lower + std::string(kExtension))) return *source;
  }
  const std::string path = name.starts_with('/') ? name : folder + name;
  if (!has_folder && !name.ends_with(kExtension) && (name.empty() || access(path.c_str(), F_OK) != 0))
    unknown_card(name);
  return {path, read_profile(path)};
}

void check_format(const std::vector<Setting>& settings, const std::string& origin) {
  const auto format = std::ranges::find(settings, "format", &Setting::key);
  if (format == settings.end()) return;  // a file that names no format has the first
  const auto* version = std::get_if<std::int64_t>(&format->value);
  if (version == nullptr)
    throw Error(fmt::format("{}:{}: `format` must be a whole number, without quotes", origin, format->line));
  if (*version == kFormat) return;
  throw Error(fmt::format("{}:{}: this margay reads profiles with `format = {}`; a later format needs a later margay",
                          origin, format->line, kFormat));
}

Source find_base(const Source& source, const Setting& extends, unsigned depth) {
  try {
    const auto* name = std::get_if<std::string>(&extends.value);
    if (name == nullptr) throw Error("`extends` must be a card's name or a path, in quotes");
    if (depth == kLongestChain) throw Error("these profiles extend each other in a loop");
    const std::string folder = folder_of(source.origin);
    // The shared parts of the built-in cards are open to users' files too, unless they have their own of that name.
    if (source.built_in || (name->starts_with("parts/") && access((folder + *name).c_str(), F_OK) != 0)) {
      if (auto part = built_in_source(source.built_in ? folder + *name : *name)) return *part;
    }
    return find_source(*name, folder);
  } catch (const Error& error) {
    throw Error(fmt::format("{}:{}: {}", source.origin, extends.line, error.what()));
  }
}

void apply_chain(const Source& source, Builder& builder, unsigned depth) {
  const std::vector<Setting> settings = read_settings(source.text, source.origin);
  check_format(settings, source.origin);
  const auto extends = std::ranges::find(settings, "extends", &Setting::key);
  if (extends != settings.end()) apply_chain(find_base(source, *extends, depth), builder, depth + 1);
  builder.apply(settings, source.origin);
}

Card build(const Source& source) {
  Builder builder;
  apply_chain(source, builder, 0);
  return builder.finish(stem_of(source.origin), source.origin);
}

std::vector<Card> built_in_cards() {
  std::vector<Card> cards;
  for (const EmbeddedFile& file : built_in_files()) {
    if (file.name.find('/') == std::string_view::npos) cards.push_back(load(stem_of(file.name)));
  }
  std::ranges::sort(cards, {}, [](const Card& card) { return std::tie(card.capability, card.id); });
  return cards;
}

}  // namespace

Card load(const std::string& name_or_path) {
  return build(find_source(name_or_path, ""));
}

Card parse(std::string_view text, const std::string& origin) {
  return build({origin, std::string(text)});
}

std::vector<std::string> built_in_names() {
  std::vector<std::string> names;
  for (const Card& card : built_in_cards()) names.push_back(card.id);
  return names;
}

Card default_for(unsigned ptx_target) {
  Card usual = load(std::string(kDefaultCard));
  if (ptx_target <= usual.capability) return usual;
  // Not the next card up: the RTX 5090 lacks what sm_103a and sm_110a share with the B200, such as tensor memory.
  const std::vector<Card> cards = built_in_cards();
  return *std::prev(std::ranges::upper_bound(cards, ptx_target, {}, &Card::capability));
}

std::string capability_text(unsigned capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

std::string platform_text(const Platform& platform) {
  constexpr const char* kSystems[] = {"Linux", "Windows (WDDM)", "Windows (TCC)"};
  std::string text = kSystems[static_cast<unsigned>(platform.driver)];
  if (platform.mps) text += " with MPS";
  if (platform.watchdog_seconds > 0) text += fmt::format(", {:g} s watchdog", platform.watchdog_seconds);
  return text;
}

}  // namespace margay::card
