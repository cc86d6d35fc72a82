// gdb's commands, over a session. A command is a member function and a row of the table in command_table.cpp.
#pragma once

#include <deque>
#include <span>

#include "base/text.h"
#include "cli/debug/session.h"

namespace margay::cli {

// Takes the first word off `text`.
std::string_view take_word(std::string_view& text);
// The same for a command's name, which ends where `p/x` and `p*a` need it to.
std::string_view take_name(std::string_view& line);
// Throws Error unless it is a whole number; `otherwise` if there is no text.
std::int64_t number_in(std::string_view text, std::int64_t otherwise);

// "Temporary breakpoint 2"
std::string title_of(const UserBreakpoint& breakpoint);

class Console {
 public:
  Console(DebugSession& session, std::function<void(std::string_view)> write);

  // Says what is wrong, if anything is.
  void execute(std::string_view line);
  // What Enter does.
  void repeat();
  bool has_quit() const { return has_quit_; }
  // Whether lines are being kept as a breakpoint's commands, until `end`.
  bool is_collecting() const { return collecting_.has_value(); }
  bool has_failed() const { return has_failed_; }
  // The endings that could finish the last word of `line`.
  std::vector<std::string> complete(std::string_view line);

  // Whether the commands that run the program are refused, since an editor does that.
  bool only_looks = false;

 private:
  enum class Takes : std::uint8_t { kText, kPlace, kExpression, kTopic, kCommand };
  enum class Enter : std::uint8_t { kDoesNothing, kRepeats, kGoesOn };
  struct Call {
    std::string_view name;     // the command's whole name
    std::string_view letters;  // after a slash
    std::string_view text;
  };
  struct Entry {
    std::string_view name;
    std::string_view aliases;
    void (Console::*run)(const Call&);
    Takes takes;
    Enter enter;
    std::string_view usage;
    std::string_view help;
  };

  // command_table.cpp
  static std::span<const Entry> commands();
  static std::span<const Entry> topics();
  static bool runs_program(const Entry& entry);
  static void refuse_if_only_gdbs(std::string_view word);
  void help(const Call& call);

  // console.cpp
  static const Entry& find(std::span<const Entry> table, std::string_view word, std::string_view what);
  void dispatch(std::string_view line);
  // Says what is wrong, if anything is, and returns whether all went well.
  bool attempt(std::string_view line);
  void collect(std::string_view line);
  void info(const Call& call);
  void host(const Call& call);
  void source(const Call& call);
  void echo(const Call& call);
  void quit(const Call& call);

  // break_commands.cpp
  std::string place_named(std::string_view text);
  void add_breakpoint(UserBreakpoint breakpoint, std::string_view condition);
  std::vector<unsigned> numbers_in(std::string_view text) const;
  void set_break(const Call& call);
  void set_dprintf(const Call& call);
  void set_commands(const Call& call);
  void set_watch(const Call& call);
  void set_catch(const Call& call);
  void change_breakpoints(const Call& call);
  void clear(const Call& call);
  void condition(const Call& call);
  void ignore(const Call& call);
  void info_breakpoints(const Call& call);

  // run_commands.cpp
  void set_arguments(std::string_view text);
  void run(const Call& call);
  void move(const Call& call);
  void advance(const Call& call);
  void record(const Call& call);
  void end_program(const Call& call);
  void info_program(const Call& call);
  void report(const std::optional<Halt>& halt, debug::Motion motion, bool reverse);
  std::string report_hits(const Halt& halt, bool reverse);
  void report_exit();

  // frame_commands.cpp
  static std::string describe(const debug::Frame& frame);
  std::string source_line(const debug::Frame& frame);
  void show_line(const debug::Frame& frame);
  debug::SourceLine line_named(std::string_view text);
  void backtrace(const Call& call);
  void frame(const Call& call);
  void focus(const Call& call);
  void apply_to_threads(std::string_view text);
  void list(const Call& call);
  void directory(const Call& call);
  void disassemble(const Call& call);
  void info_device(const Call& call);
  void info_source(const Call& call);

  // value_commands.cpp
  std::string with_stored_values(std::string_view expression) const;
  debug::Item evaluate(std::string_view expression, std::string_view letters = {});
  bool is_register(std::string_view name);
  std::string remember(const debug::Item& item);
  void print(const Call& call);
  void print_lanes(const Call& call);
  void print_formatted(const Call& call);
  void examine(const Call& call);
  void show_type(const Call& call);
  void set(const Call& call);
  void display(const Call& call);
  void undisplay(const Call& call);
  void show_display(unsigned number);
  void info_variables(const Call& call);
  void info_registers(const Call& call);

  // why_commands.cpp
  void show_chain(std::size_t first);
  std::size_t link_numbered(std::string_view text) const;
  void why(const Call& call);
  void follow(const Call& call);
  void visit(const Call& call);

  DebugSession& session_;
  std::function<void(std::string_view)> write_;
  bool has_quit_ = false;
  bool has_failed_ = false;
  std::string to_repeat_;
  unsigned source_depth_ = 0;
  std::optional<std::vector<unsigned>> collecting_;  // the breakpoints whose commands are being read
  std::deque<std::string> due_;                      // those of the breakpoints that were last hit
  bool is_in_commands_ = false;
  std::vector<debug::Link> chain_;

  std::optional<debug::Stop> last_stop_;
  debug::SourceLine current_;  // of the selected frame
  debug::SourceLine listed_;   // the next line to list; 0 to list around the current one
  unsigned first_listed_ = 0;

  std::vector<std::string> history_;
  std::map<std::string, std::string, std::less<>> convenience_;
  std::map<unsigned, std::pair<std::string, std::string>> displays_;  // letters and expression
  unsigned last_display_ = 0;
  std::string examine_letters_;
  std::string examine_next_;
};

}  // namespace margay::cli
