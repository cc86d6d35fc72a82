#include "python/findings.h"

#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "session/member.h"
#include "session/protocol.h"

namespace margay::python {
namespace {

check::Reporter* the_reporter = nullptr;

}  // namespace

void report_through(check::Reporter& reporter) {
  the_reporter = &reporter;
}

void add_caveat(const std::string& text) {
  if (the_reporter != nullptr) {
    the_reporter->caveat(text, text);
  } else {
    remark_once(text);
  }
}

#pragma GCC visibility push(default)
extern "C" {

void margay_caveat(const char* text) {
  add_caveat(text);
}

void margay_remark(const char* text) {
  remark_once(text);
}

// The run ends as refused, but the program goes on, so that a test suite loses only one test.
void margay_refuse(const char* text) {
  remark_once(std::string("error: ") + text);
  session::record(session::kRefused, {{"message", text}});
}

// A JSON list of the findings that were hit since the last call. It lasts until the next.
const char* margay_take_findings() {
  static thread_local std::string text;
  text = session::to_text(the_reporter != nullptr ? the_reporter->take_recent() : session::Json::array());
  return text.c_str();
}
}
#pragma GCC visibility pop

}  // namespace margay::python
