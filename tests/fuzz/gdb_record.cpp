#include "cli/debug/host/gdb_record.h"

#include "fuzzer.h"

void parse(std::string_view input) {
  const margay::cli::GdbRecord record = margay::cli::GdbRecord::parse(input);
  touch(record.text);
  touch(margay::session::to_text(record.fields));
}
