#include "debug/engine/stepping.h"

#include <algorithm>

#include "base/diagnostics.h"

namespace margay::debug {
namespace {

std::vector<std::uint32_t> lines_from(const std::vector<Level>& levels, std::size_t innermost) {
  std::vector<std::uint32_t> lines;
  for (std::size_t i = levels.size(); i-- > innermost;) lines.push_back(levels[i].activation->place.line);
  return lines;
}

// The depth of the outermost frame that begins a line here, counted from 1.
std::optional<unsigned> begun_line(Stepping& step, const std::vector<Level>& levels) {
  if (step.lines.size() > levels.size()) step.lines.resize(levels.size());
  const auto shown =
      std::ranges::find_if(levels, [&](const Level& level) { return step.in_headers || level.activation->is_user; });
  if (shown == levels.end() || shown->frame != levels.front().frame || !shown->point->can_stop) return std::nullopt;

  const std::vector<std::uint32_t> lines = lines_from(levels, shown - levels.begin());
  auto depth = static_cast<unsigned>(std::ranges::mismatch(lines, step.lines).in1 - lines.begin()) + 1;
  step.lines = lines;
  if (depth > lines.size()) return std::nullopt;
  // Frames of a library may lie between the user's; and one that has made a call is not beginning a line.
  const auto passed_over = [&](const Level& level) {
    return level.frame != shown->frame || !(step.in_headers || level.activation->is_user);
  };
  while (passed_over(levels[levels.size() - depth])) ++depth;
  return depth;
}

// For the motions that take no notice of lines.
bool ends_at_depth(const Stepping& step, std::size_t depth) {
  if (step.motion == Motion::kFinish) return depth < step.depth;
  return step.motion == Motion::kStepInstruction || depth <= step.depth;
}

bool goes_by_lines(Motion motion) {
  return motion == Motion::kStep || motion == Motion::kNext || motion == Motion::kUntil;
}

std::size_t depth_for(Motion motion, const std::vector<Level>& levels) {
  return motion == Motion::kNextInstruction ? levels.front().frame->depth : levels.size();
}

}  // namespace

Stepping begin_step(Motion motion, const Thread& thread, unsigned level) {
  const std::vector<Level> levels = thread.levels();
  if (level >= levels.size()) level = thread.user_level();
  const Activation& start = *levels[level].activation;
  if (motion == Motion::kFinish && level + 1 == levels.size())
    throw Error("\"finish\" not meaningful in the outermost frame.");
  if (goes_by_lines(motion) && start.place.line == 0) {
    throw Error("This function has no line information. Use stepi, or build with -G or -lineinfo.");
  }
  return {.motion = motion,
          .thread = thread.id(),
          .depth = static_cast<std::uint32_t>(motion == Motion::kNextInstruction ? depth_for(motion, levels)
                                                                                 : levels.size() - level),
          .lines = lines_from(levels, level),
          .in_headers = !start.is_user};
}

std::optional<unsigned> advance(Stepping& step, const Thread& thread) {
  const std::vector<Level> levels = thread.levels();
  if (!goes_by_lines(step.motion)) {
    const bool ends = thread.instruction->site->first_of_written && ends_at_depth(step, depth_for(step.motion, levels));
    return ends ? std::optional(0U) : std::nullopt;
  }
  step.depth = std::min<std::uint32_t>(step.depth, levels.size());
  const std::uint32_t first_line = step.lines[step.depth - 1];
  const std::optional<unsigned> depth = begun_line(step, levels);
  step.depth = std::min<std::uint32_t>(step.depth, step.lines.size());
  if (!depth || (step.motion != Motion::kStep && *depth > step.depth)) return std::nullopt;
  if (step.motion == Motion::kUntil && *depth == step.depth && step.lines[*depth - 1] < first_line) {
    step.lines[*depth - 1] = first_line;
    return std::nullopt;
  }
  return static_cast<unsigned>(levels.size() - *depth);
}

void BackwardStep::see_launch(const Thread& launcher, Tick tick) {
  launch_ = {tick, launcher.id(), launcher.user_level()};
}

void BackwardStep::see(const Thread& thread, Tick tick, bool is_earlier) {
  const std::vector<Level> levels = thread.levels();
  if (!goes_by_lines(wanted_.motion)) {
    const bool ends =
        thread.instruction->site->first_of_written && ends_at_depth(wanted_, depth_for(wanted_.motion, levels));
    if (is_earlier && ends) latest_ = {tick, thread.id(), 0};
    return;
  }
  line_starts_.resize(levels.size());
  const std::optional<unsigned> depth = begun_line(followed_, levels);
  if (!depth || !is_earlier) return;
  latest_ = {tick, thread.id(), static_cast<unsigned>(levels.size() - *depth)};
  std::fill(line_starts_.begin() + *depth, line_starts_.end(), std::nullopt);
  line_starts_[*depth - 1] = latest_;
}

std::optional<Stop> BackwardStep::result() const {
  std::optional<Moment> found = latest_;
  if (wanted_.motion == Motion::kNext) {
    found.reset();
    for (std::size_t i = 0; i < std::min<std::size_t>(line_starts_.size(), wanted_.depth); ++i) {
      if (line_starts_[i]) found = line_starts_[i];
    }
  }
  if (!found) found = launch_;
  if (!found) return std::nullopt;
  return Stop{
      .reason = Stop::Reason::kStep, .tick = found->tick, .thread = found->thread, .frame_number = found->frame};
}

}  // namespace margay::debug
