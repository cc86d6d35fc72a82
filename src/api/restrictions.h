// When a call may not be made at all, whatever its arguments. tests/conformance/api_situations.cu measures this.
#pragma once

#include <string_view>

namespace margay::api {

struct Restrictions {
  explicit Restrictions(std::string_view name);

  // Before the call. Fails if it may not be made now.
  void admit() const;
  // After it.
  void conclude() const;

  bool needs_cu_init = false;
  bool starts_driver = false;
  bool fails_after_shutdown = false;
  bool barred_from_callbacks = false;
  bool unsafe_in_capture = false;
  bool only_releases = false;
};

}  // namespace margay::api
