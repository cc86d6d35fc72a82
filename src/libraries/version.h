// The version that a stand-in reports: that of the real library with which it was compared.
#pragma once

#include <array>

namespace margay::libraries {

struct Version {
  int major;
  int minor;
  int patch;

  constexpr int number() const { return (major * 1000) + (minor * 100) + patch; }

  // By libraryPropertyType; false if there is no such property.
  bool give(int property, int& value) const {
    const std::array parts = {major, minor, patch};
    if (property < 0 || property >= std::ssize(parts)) return false;
    value = parts[property];
    return true;
  }
};

}  // namespace margay::libraries
