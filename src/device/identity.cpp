#include "device/identity.h"

#include <fmt/core.h>

#include <climits>
#include <cstdlib>

namespace margay::device {

std::array<char, 16> uuid_of(const Device& device) {
  std::array<char, 16> uuid = {};
  fmt::format("margay{}", device.card().id).copy(uuid.data(), uuid.size() - 1);
  uuid.back() = static_cast<char>(device.ordinal());
  return uuid;
}

PciPlace pci_place_of(const Device& device) {
  constexpr int kDomainAttribute = 50;  // as cudaDeviceAttr
  constexpr int kBusAttribute = 33;
  constexpr int kDeviceAttribute = 34;
  const auto read = [&](int id) { return static_cast<unsigned>(device.attribute(id).value_or(0)); };
  return {read(kDomainAttribute), read(kBusAttribute), read(kDeviceAttribute)};
}

PciPlace parse_pci_place(const char* text) {
  std::vector<unsigned> fields;
  char* end = nullptr;
  for (const char* at = text; fields.empty() || *end == ':'; at = end + 1) {
    fields.push_back(std::strtoul(at, &end, 16));
    require(end != at, "that is not a PCI address");
  }
  if (fields.size() == 2) fields.insert(fields.begin(), 0);
  constexpr PciPlace kNowhere = {UINT_MAX, UINT_MAX, UINT_MAX};
  return fields.size() == 3 ? PciPlace{fields[0], fields[1], fields[2]} : kNowhere;
}

}  // namespace margay::device
