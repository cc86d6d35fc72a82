#include "cli/explore.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "cli/checking.h"
#include "cli/results.h"
#include "sched/threads.h"
#include "session/protocol.h"

namespace margay::cli {
namespace {

using session::Json;
using Seed = std::uint64_t;

constexpr std::uint64_t kMostSchedules = 10'000'000;
constexpr std::size_t kMostSeedsListed = 8;
constexpr std::size_t kMostBehavioursListed = 5;
// Where standard error is a log, a line for each tenth.
constexpr std::size_t kProgressLines = 10;

struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

// Shard N is shard 0, so that a job array may count from either.
Shard shard_of(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.text("shard");
  if (!text) return {};
  Shard shard;
  const char* const end = text->data() + text->size();
  const auto index = std::from_chars(text->data(), end, shard.index);
  const bool has_slash = index.ec == std::errc() && index.ptr != end && *index.ptr == '/';
  const auto count = std::from_chars(has_slash ? index.ptr + 1 : end, end, shard.count);
  if (count.ec != std::errc() || count.ptr != end || shard.count == 0 || shard.index > shard.count) {
    throw Error(fmt::format("--shard takes I/N with I from 1 to N, such as 2/8, and not '{}'", *text));
  }
  return {shard.index % shard.count, shard.count};
}

std::vector<Seed> seeds_of(const Arguments& arguments) {
  const std::uint64_t count = *arguments.number("explore", 1, kMostSchedules);
  const Seed first = arguments.number("seed").value_or(1);
  const Shard shard = shard_of(arguments);
  std::vector<Seed> seeds;
  for (std::uint64_t number = 1; number <= count; ++number) {
    if (number % shard.count == shard.index) seeds.push_back(first + number - 1);
  }
  return seeds;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_-+=/.,:@%", c) != nullptr; };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? word : shell_quoted(word);
}

std::string command_for(const Arguments& arguments, Seed seed) {
  const std::set<std::string_view> left_out = {"explore", "shard", "seed",  "threads",
                                               "json",    "sarif", "junit", "gen-suppressions"};
  std::string command = fmt::format("margay check --seed {}", seed);
  for (const auto& [name, values] : arguments.options) {
    if (left_out.contains(name)) continue;
    for (const std::string& value : values) command += " --" + name + (value.empty() ? "" : "=" + shell_word(value));
  }
  for (const std::string& operand : arguments.operands) command += " " + shell_word(operand);
  return command;
}

// What the runs have shown so far. It does not depend on the order in which they end.
class Tally {
 public:
  void add(Seed seed, Json result, const std::string& output) {
    behaviours_[{result.value("program_status", 0), std::hash<std::string>()(output)}].insert(seed);
    results_[seed] = std::move(result);
  }

  std::size_t runs() const { return results_.size(); }

  Json joined(const Arguments& arguments) const {
    std::vector<Json> results;
    for (auto [seed, result] : results_) {
      for (const char* list : {"findings", "notes"}) {
        for (Json& finding : result[list])
          finding.update({{"seed", seed}, {"reproduce", command_for(arguments, seed)}});
      }
      results.push_back(std::move(result));
    }
    Json whole = join_results(results);
    whole["command"] = arguments.operands;
    describe_behaviours(whole);
    return whole;
  }

 private:
  static std::string listed(const std::set<Seed>& seeds) {
    std::string text = seeds.size() == 1 ? "seed" : "seeds";
    std::size_t shown = 0;
    for (const Seed seed : seeds) {
      if (shown == kMostSeedsListed) return fmt::format("{} and {} more", text, with_commas(seeds.size() - shown));
      text += fmt::format("{} {}", shown++ == 0 ? "" : ",", seed);
    }
    return text;
  }

  void describe_behaviours(Json& whole) const {
    std::vector<std::pair<std::set<Seed>, Behaviour>> by_first_seed;
    std::set<int> statuses;
    for (const auto& [behaviour, seeds] : behaviours_) {
      by_first_seed.emplace_back(seeds, behaviour);
      statuses.insert(behaviour.first);
    }
    std::ranges::sort(by_first_seed);
    std::map<std::size_t, std::size_t> output_numbers;
    Json& groups = whole["schedules"] = Json::array();
    std::vector<std::string> lines;
    for (const auto& [seeds, behaviour] : by_first_seed) {
      const std::size_t output = output_numbers.try_emplace(behaviour.second, output_numbers.size() + 1).first->second;
      groups.push_back({{"seeds", seeds}, {"program_status", behaviour.first}, {"output", output}});
      lines.push_back(fmt::format("  {}: exit status {}, output version {}", listed(seeds), behaviour.first, output));
    }
    Json& caveats = whole["caveats"];
    if (lines.empty()) {
      caveats.push_back("no schedule ran, so nothing was checked");
      return;
    }
    if (lines.size() == 1) {
      caveats.push_back(fmt::format("{} ran, with the same output and exit status", counted(runs(), "schedule")));
      return;
    }
    std::string what = output_numbers.size() > 1 ? "output" : "exit status";
    what += output_numbers.size() > 1 && statuses.size() > 1 ? " and exit status differ" : " differs";
    caveats.push_back(fmt::format("the program's {} between the {}:", what, counted(runs(), "schedule")));
    if (lines.size() > kMostBehavioursListed) {
      lines[kMostBehavioursListed] = "  and " + counted(lines.size() - kMostBehavioursListed, "other behaviour");
      lines.resize(kMostBehavioursListed + 1);
    }
    for (const std::string& line : lines) caveats.push_back(line);
  }

  using Behaviour = std::pair<int, std::size_t>;  // the exit status, and a hash of standard output

  std::map<Seed, Json> results_;
  std::map<Behaviour, std::set<Seed>> behaviours_;
};

// Each schedule gets a process of margay's own, since a supervisor answers for all of its process's descendants.
class Explorer {
 public:
  Explorer(const Arguments& arguments, Job& job) : arguments_(arguments), job_(job), seeds_(seeds_of(arguments)) {
    (void)signal(SIGCHLD, SIG_DFL);
  }

  Json run() {
    const std::size_t at_once = arguments_.number("threads").value_or(sched::usable_cores());
    for (auto next = seeds_.begin();; wait()) {
      for (; next != seeds_.end() && running_.size() < at_once && stopped_by_ == 0 && !refused_; ++next) start(*next);
      if (running_.empty()) break;
    }
    if (isatty(STDERR_FILENO) != 0) write_to_stderr("\r\x1b[K");
    print(first_output_);
    write_to_stderr(first_errors_);
    Json result = tally_.joined(arguments_);
    if (tally_.runs() < seeds_.size()) {
      result["complete"] = false;
      result["caveats"].push_back(
          fmt::format("stopped after {} of {}", tally_.runs(), counted(seeds_.size(), "schedule")));
    }
    if (stopped_by_ != 0) result["program_status"] = 128 + stopped_by_;
    return result;
  }

 private:
  std::string path_of(Seed seed, std::string_view what) const {
    return fmt::format("{}/{}.{}", folder_.path(), seed, what);
  }

  static void redirect(int descriptor, const std::string& path, int flags) {
    if (!cli::redirect(descriptor, path.c_str(), flags))
      throw Error(fmt::format("cannot open {}: {}", path, std::strerror(errno)));
  }

  void run_schedule(Seed seed) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    unsetenv(session::kFolderVariable);  // an outer margay hears of all the schedules at once
    struct stat input = {};
    const bool can_read_again = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    redirect(STDIN_FILENO, can_read_again ? "/proc/self/fd/0" : "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, path_of(seed, "out"), O_WRONLY | O_CREAT | O_APPEND);
    redirect(STDERR_FILENO, path_of(seed, "err"), O_WRONLY | O_CREAT | O_APPEND);
    std::string pattern;
    for (const char c : path_of(seed, "json")) pattern.append(c == '%' ? 2 : 1, c);
    const Verdict verdict({.options = {{"json", {pattern}}}, .operands = arguments_.operands});
    job_.options(session::kDeviceSection)["seed"] = seed;
    const Outcome outcome = job_.run();
    verdict.give(outcome, findings_of(outcome, arguments_));
  }

  void start(Seed seed) {
    const pid_t child = fork();
    if (child < 0) throw Error(fmt::format("cannot start a process: {}. Try --threads 1", std::strerror(errno)));
    if (child > 0) {
      running_[child] = seed;
      return;
    }
    // Without destructors, which would remove the folder.
    try {
      run_schedule(seed);
      _exit(0);
    } catch (const std::exception& error) {
      _exit(report_failure(error));
    }
  }

  void wait() {
    siginfo_t signal = {};
    if (sigwaitinfo(&watched_, &signal) > 0 && signal.si_signo != SIGCHLD) {
      stopped_by_ = signal.si_signo;
      for (const auto& [child, seed] : running_) kill(child, stopped_by_);
    }
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto ended = running_.extract(child)) collect(ended.mapped(), status);
    }
  }

  std::string take_file(Seed seed, std::string_view what) const {
    const std::string path = path_of(seed, what);
    std::string text = session::read_file(path);
    unlink(path.c_str());
    return text;
  }

  void collect(Seed seed, int status) {
    if (WIFEXITED(status) && WEXITSTATUS(status) > kExitRefused) {
      const std::string& path = job_.launch().path;
      const int reason = access(path.c_str(), X_OK) != 0 ? errno : ENOEXEC;
      throw CannotStart(path, WEXITSTATUS(status) == CannotStart(path, ENOENT).exit_status() ? ENOENT : reason);
    }
    Json result = parse_result(take_file(seed, "json"), fmt::format("the result of seed {}", seed));
    std::string output = take_file(seed, "out");
    std::string errors = take_file(seed, "err");
    const bool refused = !result["errors"].empty();
    tally_.add(seed, std::move(result), output);
    if (!refused_ && (refused || seed == seeds_.front())) {
      first_output_ = std::move(output);
      first_errors_ = std::move(errors);
    }
    refused_ = refused_ || refused;
    show_progress();
  }

  void show_progress() const {
    const std::size_t done = tally_.runs();
    const std::string text = fmt::format("explored {} of {}", with_commas(done), counted(seeds_.size(), "schedule"));
    if (isatty(STDERR_FILENO) != 0) {
      write_to_stderr("\rmargay: " + text);
    } else if (done * kProgressLines / seeds_.size() != (done - 1) * kProgressLines / seeds_.size()) {
      remark(text);
    }
  }

  const Arguments& arguments_;
  Job& job_;
  const std::vector<Seed> seeds_;
  const session::SweptFolder folder_;
  sigset_t watched_ = watch_signals({SIGINT, SIGTERM, SIGHUP});
  std::map<pid_t, Seed> running_;
  Tally tally_;
  // Of the first schedule, or of the one that margay refused.
  std::string first_output_;
  std::string first_errors_;
  int stopped_by_ = 0;
  bool refused_ = false;
};

}  // namespace

std::vector<Option> with_explore_options(std::vector<Option> own) {
  own.insert(own.end(), {{"explore", "N",
                          "try N seeded schedules, from --seed or 1, and print the seed that reproduces each finding"},
                         {"shard", "I/N", "with --explore, try only the Ith of N equal shares of the seeds"}});
  return own;
}

bool wants_exploring(const Arguments& arguments) {
  if (!arguments.has("explore")) {
    if (arguments.has("shard")) throw Error("--shard divides the seeds of --explore. Add --explore N");
    return false;
  }
  seeds_of(arguments);
  return true;
}

int explore(const Arguments& arguments, Job& job, const Verdict& verdict) {
  Json result = Explorer(arguments, job).run();
  present(arguments, result);
  return verdict.give_stored(std::move(result));
}

}  // namespace margay::cli
