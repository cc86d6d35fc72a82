// When a ptxas of the run has written a cubin, the cubin gets the PTX that it was made from. Triton, JAX and PyCUDA
// hand the driver such cubins, and so does a program that runs nvcc -cubin.
//
// Relocatable code and nvcc's temporary files are left as they are, so that an ordinary build under margay makes the
// same programs.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <span>
#include <vector>

#include "attach/loader/without_core.h"
#include "image/carried_ptx.h"
#include "image/mapped_file.h"

namespace margay::attach {
namespace {

std::span<char*> command_line;

bool has_option(std::string_view option) {
  return std::ranges::find(command_line, option) != command_line.end();
}

std::string output_path() {
  for (std::size_t i = 1; i < command_line.size(); ++i) {
    const std::string_view before = command_line[i - 1];
    const std::string_view word = command_line[i];
    if (before == "-o" || before == "--output-file") return std::string(word);
    if (word.starts_with("-o=") || word.starts_with("--output-file="))
      return std::string(word.substr(word.find('=') + 1));
  }
  return "elf.o";
}

// Some callers give their files no suffix.
std::vector<image::MappedFile> inputs_besides(std::string_view output) {
  std::vector<image::MappedFile> inputs;
  for (const char* word : command_line.subspan(1)) {
    if (word == output || *word == '-') continue;
    auto file = image::MappedFile::open(word);
    if (file && file->bytes().find(".version") != image::Bytes::npos) inputs.push_back(std::move(*file));
  }
  return inputs;
}

void add_ptx_to(const std::string& output) {
  const auto cubin = image::MappedFile::open(output.c_str());
  const auto elf = image::ElfFile::parse(cubin ? cubin->bytes() : image::Bytes());
  if (!elf || !carried_ptx(*elf).empty()) return;
  const std::vector<image::MappedFile> inputs = inputs_besides(output);
  std::vector<std::string_view> texts;
  texts.reserve(inputs.size());
  for (const image::MappedFile& input : inputs) texts.push_back(input.bytes());
  if (texts.empty()) return;
  const std::string whole = image::carry_ptx(std::string(cubin->bytes()), texts);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(output.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(whole.data(), whole.size(), 1, file.get()) != 1 || std::fflush(file.get()) != 0)
    give_up("cannot add the PTX to " + output);
}

[[gnu::constructor]] void remember_command_line(int count, char** words) {
  command_line = {words, static_cast<std::size_t>(count)};
}

[[gnu::destructor]] void finish_ptxas() {
  if (command_line.empty()) return;
  const std::string_view program = command_line.front();
  if (!program.substr(program.rfind('/') + 1).starts_with("ptxas")) return;
  const std::string output = output_path();
  const bool will_be_linked = has_option("--compile-only") || has_option("-c");
  if (output.find("/tmpxft_") == std::string::npos && !will_be_linked) add_ptx_to(output);
}

}  // namespace
}  // namespace margay::attach
