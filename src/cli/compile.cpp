#include "cli/compile.h"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "cli/installation.h"
#include "cli/program.h"
#include "image/mapped_file.h"
#include "session/files.h"
#include "session/swept_folder.h"

// The cache holds RECIPE/CONTENT/, with the program, its hash and the rule that lists its inputs. RECIPE is a hash of
// how it was compiled, and CONTENT of the inputs. A CONTENT folder appears by renaming, so runs can share the cache
// without locks.

namespace margay::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kRuleFile = "inputs.d";
constexpr const char* kHashFile = "program.xxh";
constexpr std::chrono::hours kKeepOutdated(24);  // another run may still be using it

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string find_nvcc() {
  if (const std::string chosen = variable("CUDACXX"); !chosen.empty()) {
    if (const auto found = find_on_path(chosen)) return *found;
    throw Error(fmt::format("CUDACXX is {}, which does not exist. Set it to the path of nvcc, or unset it", chosen));
  }
  for (const std::string& name : Words{"nvcc", variable("CUDA_HOME") + "/bin/nvcc", "/usr/local/cuda/bin/nvcc"}) {
    if (const auto found = find_on_path(name)) return *found;
  }
  throw Error(
      "a .cu file needs nvcc, and there is none on PATH. Install the CUDA toolkit, which needs no GPU (for instance "
      "with `conda install -c conda-forge cuda-nvcc`), or give margay a compiled program");
}

fs::path cache_folder() {
  const std::optional<std::string> cache = session::user_cache_folder();
  if (!cache) throw Error("there is no cache for compiled programs. Set XDG_CACHE_HOME to a folder that you can write");
  fs::path folder = fs::path(*cache) / "programs";
  fs::create_directories(folder);
  return folder;
}

std::string recipe_hash(const Words& command) {
  const fs::path nvcc = fs::canonical(command.front());
  std::string recipe = fmt::format("{}\n{}\n{}\n{}\n", version(), nvcc.native(), fs::file_size(nvcc),
                                   fs::last_write_time(nvcc).time_since_epoch().count());
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"}) {
    recipe += variable(name) + '\0';
  }
  for (const std::string& word : command) recipe += word + '\0';
  return hash_of(recipe + fs::current_path().native());  // flags may hold relative paths
}

// What nvcc read: the files of its rule, and any objects and libraries among the flags.
Words inputs_of(const fs::path& build, const Words& flags) {
  const auto rule = image::MappedFile::open((build / kRuleFile).c_str());
  Words inputs = prerequisites(rule ? rule->bytes() : "");
  std::ranges::copy_if(flags, std::back_inserter(inputs),
                       [](const std::string& flag) { return access(flag.c_str(), R_OK) == 0; });
  for (const std::string& folder : flags) {
    for (const std::string& library : flags) {
      if (!folder.starts_with("-L") || !library.starts_with("-l")) continue;
      const std::string archive = fmt::format("{}/lib{}.a", folder.substr(2), library.substr(2));
      if (access(archive.c_str(), R_OK) == 0) inputs.push_back(archive);
    }
  }
  return inputs;
}

std::string content_hash(const Words& inputs) {
  std::string hashes;
  for (const std::string& input : inputs) {
    const auto file = image::MappedFile::open(input.c_str());
    hashes += file ? hash_of(file->bytes()) : "missing";
  }
  return hash_of(hashes);
}

// A full disk or a power cut can leave a program short, and a restored cache may have lost its permissions.
bool is_intact(const fs::path& program) {
  const auto hash = image::MappedFile::open((program.parent_path() / kHashFile).c_str());
  return hash && access(program.c_str(), X_OK) == 0 && hash->bytes() == content_hash({program});
}

bool has_flag(const Words& flags, std::initializer_list<std::string_view> starts) {
  const std::string appended = " " + variable("NVCC_PREPEND_FLAGS") + " " + variable("NVCC_APPEND_FLAGS");
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return appended.find(" " + std::string(start)) != std::string::npos ||
           std::ranges::any_of(flags, [&](const std::string& flag) { return flag.starts_with(start); });
  });
}

Words nvcc_command(const fs::path& source, unsigned capability, const Words& flags) {
  Words command = {find_nvcc(), source, "-g", "--extended-lambda", "-Wno-deprecated-gpu-targets"};
  if (!has_flag(flags, {"-arch", "--gpu-architecture", "-gencode", "--generate-code"})) {
    command.push_back(fmt::format("-arch=sm_{}", capability));
  }
  const bool debugging = std::ranges::find(flags, "-G") != flags.end();
  std::ranges::copy_if(flags, std::back_inserter(command),
                       [&](const std::string& flag) { return !debugging || flag != "-lineinfo"; });
  return command;
}

// Instructions such as wgmma and tcgen05 exist only for targets with the suffix `a`. -arch=sm_100a would not do, since
// it builds for the plain target too.
bool make_target_specific(Words& command, const std::string& complaints) {
  constexpr std::string_view kFlag = "-arch=sm_";
  constexpr int kFirstWithSuffix = 90;
  for (std::string& word : command) {
    if (!word.starts_with(kFlag)) continue;
    int arch = 0;
    std::from_chars(word.data() + kFlag.size(), word.data() + word.size(), arch);
    if (arch < kFirstWithSuffix || complaints.find(fmt::format("on .target 'sm_{}'", arch)) == std::string::npos) break;
    word = fmt::format("-gencode=arch=compute_{0}a,code=[compute_{0}a,sm_{0}a]", arch);
    return true;
  }
  return false;
}

// Adds the flags that nvcc's complaints call for, and tells whether there were any.
bool add_missing_flags(Words& command, const std::string& complaints) {
  const std::size_t before = command.size();
  const auto add = [&](const Words& flags) {
    if (std::ranges::search(command, flags).empty()) command.insert(command.end(), flags.begin(), flags.end());
  };
  const auto says = [&](std::string_view text) { return complaints.find(text) != std::string::npos; };
  if (says("separate compilation mode") || says("Unresolved extern function")) add({"-rdc=true", "-lcudadevrt"});
  if (says("undefined reference to `nvrtc")) {
    const fs::path toolkit = fs::canonical(command.front()).parent_path().parent_path();
    add({"-lnvrtc", "-Xlinker", fmt::format("-rpath={0}/lib64:{0}/lib", toolkit.native())});
  }
  // A machine without a driver may have no libcuda but margay's.
  if (says("undefined reference to `cu"))
    add({"-L" + fs::path(library_path("libcuda.so.1")).parent_path().native(), "-l:libcuda.so.1"});
  return command.size() > before;
}

void run_nvcc(Words command, const std::string& source, const fs::path& program) {
  const std::string log = program.parent_path() / "nvcc.log";
  command.insert(command.end(), {"-MD", "-MF", program.parent_path() / kRuleFile, "-MT", "program", "-o", program});
  // So that nvcc's own files and processes go with the folder.
  const std::map<std::string, std::string> variables = {{"LC_ALL", "C"}, {"TMPDIR", program.parent_path()}};
  while (!succeeds({.path = command.front(), .words = command, .variables = variables, .output_file = log})) {
    const std::string complaints = session::read_file(log);
    if (add_missing_flags(command, complaints) || make_target_specific(command, complaints)) continue;
    write_to_stderr(complaints);
    throw Error(fmt::format("nvcc could not compile {}. If it needs more flags, give each with --nvcc-flag", source));
  }
}

}  // namespace

Words prerequisites(std::string_view rule) {
  Words words(1);
  for (std::size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const bool escape =
        rule[i] == '\\' && i + 1 < rule.size() && std::string_view(" #\n").find(rule[i + 1]) != std::string_view::npos;
    const char c = rule[escape ? ++i : i];
    if (c == '\n' || (c == ' ' && !escape)) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

std::string compile(const std::string& source, unsigned capability, const Words& flags) {
  if (!image::MappedFile::open(source.c_str())) throw CannotStart(source, errno);
  const fs::path path = fs::absolute(source).lexically_normal();
  if (path.native().find_first_of("$`\"\\\n") != std::string::npos) {
    throw Error(
        fmt::format("nvcc would pass the path {} through a shell. Rename it without $, `, \" or \\", path.native()));
  }
  const Words command = nvcc_command(path, capability, flags);
  const fs::path builds = cache_folder() / recipe_hash(command);
  fs::create_directories(builds);
  for (const fs::path& build : fs::directory_iterator(builds)) {
    const fs::path program = build / path.stem();
    if (build.filename() == content_hash(inputs_of(build, flags)) && is_intact(program)) return program;
    std::error_code gone;
    const auto made = fs::last_write_time(build, gone);
    if (!gone && made < fs::file_time_type::clock::now() - kKeepOutdated) fs::remove_all(build, gone);
  }

  const session::SweptFolder scratch(builds);
  const fs::path folder = scratch.path();
  const auto started = fs::last_write_time(folder);
  run_nvcc(command, source, folder / path.stem());
  session::write_file(folder / kHashFile, content_hash({folder / path.stem()}));
  const Words inputs = inputs_of(folder, flags);
  // If an input was saved while nvcc ran, the program serves this run but must match no other. Likewise if there are
  // several sources, since the rule then lists only the inputs of the last.
  const auto finished = fs::last_write_time(folder / path.stem());
  const bool edited = std::ranges::any_of(inputs, [&](const std::string& input) {
    std::error_code gone;
    const auto saved = fs::last_write_time(input, gone);
    return gone || (saved > started && saved <= finished);
  });
  const bool lists_source = std::ranges::count(inputs, path.native()) > 0;
  const fs::path build =
      builds / (edited || !lists_source ? folder.filename().native() + "-once" : content_hash(inputs));
  std::error_code already_there;
  if (!is_intact(build / path.stem())) fs::remove_all(build, already_there);
  fs::rename(folder, build, already_there);
  return build / path.stem();
}

}  // namespace margay::cli
