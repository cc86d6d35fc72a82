#include "card/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/diagnostics.h"
#include "base/text.h"
#include "card/attributes.h"

namespace margay::card {
namespace {

constexpr std::string_view kAttributePrefix = "attributes.";

// Stores one setting in its field, or throws what the key expects.
class Assignment {
 public:
  Assignment(const Setting& setting, const Key& key) : setting_(setting), key_(key) {}

  void operator()(bool* field) const { *field = get<bool>("true or false"); }
  void operator()(std::string* field) const { *field = get<std::string>("text in quotes"); }
  void operator()(unsigned* field) const { *field = in_range(get<std::int64_t>("a whole number")); }
  void operator()(std::uint64_t* field) const { *field = in_range(get<std::int64_t>("a whole number")); }

  void operator()(double* field) const {
    const auto* integer = std::get_if<std::int64_t>(&setting_.value);
    *field = integer != nullptr ? static_cast<double>(*integer) : get<double>("a number");
    if (!std::isfinite(*field) || *field < 0) expected("a number that is not negative");
    if (key_.least > 0 && *field == 0) expected("a number above 0");
  }

  void operator()(Dim3* field) const {
    constexpr std::string_view kShape = "three whole numbers, as in [1024, 1024, 64]";
    const auto& sizes = get<std::vector<std::int64_t>>(kShape);
    if (sizes.size() != 3) expected(kShape);
    const auto axis = [&](unsigned index) { return static_cast<std::uint32_t>(in_range(sizes[index])); };
    *field = {axis(0), axis(1), axis(2)};
  }

  void operator()(std::vector<unsigned>* field) const {
    field->clear();
    for (const std::int64_t size : get<std::vector<std::int64_t>>("a list of whole numbers")) {
      field->push_back(in_range(size));
    }
    std::ranges::sort(*field);
  }

  void operator()(Driver* field) const {
    constexpr std::string_view kChoices = R"("linux", "wddm" or "tcc")";
    const auto* found = std::ranges::find(kDriverNames, get<std::string>(kChoices));
    if (found == std::end(kDriverNames)) expected(kChoices);
    *field = static_cast<Driver>(found - std::begin(kDriverNames));
  }

  void operator()(CapabilityField field) const {
    constexpr std::string_view kForm = R"(a compute capability, as in "8.6")";
    const auto* bare = std::get_if<double>(&setting_.value);
    const std::string text = bare != nullptr ? fmt::format("{:#}", *bare) : get<std::string>(kForm);
    unsigned major = 0;
    const std::string_view rest = std::from_chars(text.data(), text.data() + text.size(), major).ptr;
    if (major == 0 || major > 99 || rest.size() != 2 || rest[0] != '.' || rest[1] < '0' || rest[1] > '9') {
      expected(kForm);
    }
    *field.value = (major * 10) + (rest[1] - '0');
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    throw Error(fmt::format("`{}` must be {}", setting_.key, what));
  }

  template <typename T>
  const T& get(std::string_view what) const {
    const T* value = std::get_if<T>(&setting_.value);
    if (value == nullptr) expected(what);
    return *value;
  }

  std::uint64_t in_range(std::int64_t number) const {
    const auto value = static_cast<std::uint64_t>(number);
    if (number < 0 || value < key_.least || value > key_.most) {
      expected(fmt::format("from {} to {}, not {}", key_.least, key_.most, number));
    }
    return value;
  }

  const Setting& setting_;
  const Key& key_;
};

const NamedAttribute* attribute_for(std::string_view key) {
  if (!key.starts_with(kAttributePrefix)) return nullptr;
  const auto attributes = settable_attributes();
  const auto found = std::ranges::find(attributes, key.substr(kAttributePrefix.size()), &NamedAttribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

bool is_optional(std::string_view key) {
  return key == "short_name" || key == "architecture" || key == "measured" ||
         key == "multiprocessor.shared_carveouts_kib";
}

// The cost model gains constants from release to release, and an older profile gets the H100's.
bool borrow_timing(const Key& key, std::size_t index) {
  if (!key.name.starts_with("timing.") || !std::holds_alternative<double*>(key.field)) return false;
  Card lender = load("h100");
  Timing timing = *lender.timing;
  *std::get<double*>(key.field) = *std::get<double*>(keys_of(lender, timing)[index].field);
  return true;
}

// What the platform takes away, whatever the card could do.
void apply_platform(Card& card) {
  if (card.platform.mps) {
    card.cdp1 = false;
    card.cdp2 = false;
    if (card.capability < 70) card.cooperative_launch = false;
    card.cooperative_multi_device_launch = false;
  }
  if (!card.cooperative_launch) card.cooperative_multi_device_launch = false;
}

}  // namespace

void Builder::apply(const std::vector<Setting>& settings, const std::string& origin) {
  // These describe one file's card, and would mislead if a card that extends it took them over.
  card_.measured = false;
  if (std::ranges::find(settings, "name", &Setting::key) != settings.end()) {
    card_.short_name.clear();
    timing_.calibrated = false;
  }
  for (const Setting& setting : settings) {
    try {
      apply_one(setting);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", origin, setting.line, error.what()));
    }
  }
}

void Builder::apply_one(const Setting& setting) {
  if (setting.key == "format" || setting.key == "extends") return;
  if (const NamedAttribute* attribute = attribute_for(setting.key)) {
    const auto* value = std::get_if<std::int64_t>(&setting.value);
    if (value == nullptr || *value < INT32_MIN || *value > INT32_MAX) {
      throw Error(fmt::format("`{}` must be a whole number that fits an int", setting.key));
    }
    card_.attributes[attribute->id] = static_cast<int>(*value);
    return;
  }
  const auto key = std::ranges::find(keys_, setting.key, &Key::name);
  if (key == keys_.end()) {
    const std::string_view aside = setting.key.starts_with(kAttributePrefix)
                                       ? " (Attributes that follow from other keys, and those of features that margay "
                                         "lacks, cannot be set.)"
                                       : "";
    throw Error(fmt::format("unknown key `{}`; did you mean `{}`?{}", setting.key, nearest_key(setting.key), aside));
  }
  std::visit(Assignment(setting, *key), key->field);
  given_[key - keys_.begin()] = true;
}

std::string Builder::nearest_key(const std::string& key) const {
  std::vector<std::string> names = {"format", "extends"};
  for (const Key& known : keys_) names.emplace_back(known.name);
  for (const NamedAttribute& attribute : settable_attributes()) {
    names.push_back(fmt::format("{}{}", kAttributePrefix, attribute.name));
  }
  // A key that is spelt right but stands under the wrong table is nearer than any misspelling.
  const auto last_part = [](std::string_view name) { return name.substr(name.rfind('.') + 1); };
  std::vector<std::string> misplaced;
  std::ranges::copy_if(names, std::back_inserter(misplaced),
                       [&](const std::string& name) { return last_part(name) == last_part(key); });
  return nearest_name(key, misplaced.empty() ? names : misplaced);
}

Card Builder::finish(const std::string& id, const std::string& origin) {
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    if (given_[index] || is_optional(keys_[index].name) || borrow_timing(keys_[index], index)) continue;
    throw Error(fmt::format(R"({}: `{}` is missing; set it, or start from a built-in card, as in extends = "h100")",
                            origin, keys_[index].name));
  }
  const auto at_most = [&](std::string_view small_key, unsigned small, std::string_view large_key, unsigned large) {
    if (small <= large) return;
    throw Error(
        fmt::format("{}: `{}` ({}) exceeds `{}` ({}); change one of them", origin, small_key, small, large_key, large));
  };
  at_most("block.threads", card_.threads_per_block, "multiprocessor.threads", card_.threads_per_multiprocessor);
  at_most("block.registers", card_.registers_per_block, "multiprocessor.registers", card_.registers_per_multiprocessor);
  at_most("block.shared_bytes", card_.shared_per_block, "block.shared_bytes_optin", card_.shared_per_block_optin);
  at_most("block.shared_bytes_optin", card_.shared_per_block_optin, "multiprocessor.shared_bytes",
          card_.shared_per_multiprocessor);

  card_.id = id;
  if (card_.short_name.empty()) card_.short_name = card_.name;
  apply_platform(card_);
  derive_attributes(card_);
  card_.timing = std::make_shared<const Timing>(timing_);
  return card_;
}

}  // namespace margay::card
