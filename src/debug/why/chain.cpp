#include "debug/why/chain.h"

#include "debug/why/line.h"
#include "debug/why/subject.h"
#include "exec/generic_address.h"

namespace margay::debug {
namespace {

// Each is a replay or more, so these take some seconds. The user may then follow the chain further.
constexpr unsigned kMostSearches = 200;
// What one counts as in a thread that is too long to log whole.
constexpr unsigned kCostOfLongSearch = 40;

constexpr const char* kBeyondHistory = "It was made before the history begins. --history-mb sets how much is kept.";

class ChainFinder {
 public:
  ChainFinder(History& history, const Journal& journal) : history_(history), journal_(journal) {}

  // Adds links, and gives what they lead to.
  std::optional<Subject> step_back(const Subject& subject) {
    return is_private(subject) || subject.thread_wrote ? follow_thread(subject) : find_writer(subject);
  }

  std::vector<Link> links;

 private:
  // A copy into the host's memory. The links after it assume that the host has left the value as it was.
  struct HostCopy {
    Subject subject;
    std::size_t links_before;
  };

  std::optional<Reply> search(Verb verb, const Subject& subject, Tick after) {
    Request task{.verb = verb, .subject = subject};
    return history_.search(task, after, subject.before, [](const Reply& reply) {
      return reply.subject || !reply.links.empty() || reply.reached_start;
    });
  }

  std::nullopt_t end_with(const Subject& subject, std::string note) {
    append(links, {.result = describe(subject), .note = std::move(note), .is_last = true});
    return std::nullopt;
  }

  std::optional<Subject> follow_thread(const Subject& subject) {
    host_copy_.reset();
    std::optional<Reply> found = search(Verb::kFollowThread, subject, {});
    if (!found) return end_with(subject, kBeyondHistory);
    if (found->stop) return std::nullopt;  // interrupted
    if (!found->subject && found->links.empty()) {
      return end_with(subject, subject.thread_wrote ? "An instruction that margay cannot follow has written it."
                                                    : "It was never set.");
    }
    for (Link& link : found->links) append(links, std::move(link));
    return found->subject;
  }

  std::optional<Subject> find_writer(const Subject& subject) {
    const bool is_shared = exec::space_of(subject.address) == ptx::Space::kShared;
    const std::optional<Journal::Write> call = is_shared ? std::nullopt : journal_.last_write(subject);
    const Tick after = call ? call->tick : Tick();
    std::optional<Reply> found = search(Verb::kFindWriter, subject, after);
    if (found && found->stop) return std::nullopt;  // interrupted
    if (found && found->subject && found->subject->before > after) {
      // Atomics that were passed over may have changed a NaN's bits.
      const auto is_nan = [&](std::uint64_t bits) {
        return finiteness_of(subject.type, bits) == isa::Finiteness::kNan;
      };
      const std::uint64_t left = found->subject->bits;
      if (left == subject.bits || (is_nan(left) && is_nan(subject.bits))) return found->subject;
      if (const std::optional<HostCopy> copy = host_copy_) {
        links.resize(copy->links_before);
        return end_with(copy->subject, "The host's own code, or the debugger, has changed it. A kernel had left " +
                                           format_number(subject.type, left) + " where it was copied from.");
      }
      return end_with(subject, "The host's own code, or the debugger, has written it. A kernel had left " +
                                   format_number(subject.type, left) + " there.");
    }
    if (found && found->reached_start) return end_with(subject, "No thread of the block has written it.");
    if (!history_.reaches(after) || (!call && !journal_.is_whole())) return end_with(subject, kBeyondHistory);
    if (!call) return end_with(subject, "No kernel, copy or library call has written it.");
    if (call->is_copy_to_host && !host_copy_) host_copy_ = {subject, links.size()};
    append(links, call->link);
    return call->link.is_last ? std::nullopt : std::optional(call->link.inputs.front().subject);
  }

  History& history_;
  const Journal& journal_;
  std::optional<HostCopy> host_copy_;
};

}  // namespace

std::vector<Link> find_chain(const Subject& subject, History& history, const Journal& journal) {
  ChainFinder finder(history, journal);
  std::optional<Subject> next = subject;
  for (unsigned searches = 0; next && searches < kMostSearches;) {
    searches += next->log_after ? kCostOfLongSearch : 1;
    next = finder.step_back(*next);
  }
  return std::move(finder.links);
}

}  // namespace margay::debug
