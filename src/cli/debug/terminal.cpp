#include "cli/debug/terminal.h"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <memory>

namespace margay::cli {
namespace {

constexpr int kLinesOfHistory = 1000;

char* prompt_for(const Console& console) {
  static std::string text;
  text = console.is_collecting() ? ">" : "(margay) ";
  return text.data();
}

char* prompt(EditLine* editor) {
  Console* console = nullptr;
  el_get(editor, EL_CLIENTDATA, &console);
  return prompt_for(*console);
}

unsigned char complete(EditLine* editor, int /*key*/) {
  Console* console = nullptr;
  el_get(editor, EL_CLIENTDATA, &console);
  const LineInfo& typed = *el_line(editor);
  const std::string line(typed.buffer, typed.cursor);
  const std::vector<std::string> endings = console->complete(line);
  if (endings.empty()) return CC_REFRESH_BEEP;
  // They are in order, so the first and the last have least in common.
  std::string common(endings.front().begin(), std::ranges::mismatch(endings.front(), endings.back()).in1);
  if (endings.size() == 1 && !common.ends_with(':')) common += ' ';
  if (!common.empty()) {
    el_insertstr(editor, common.c_str());
    return CC_REFRESH;
  }
  std::string choices = "\n";
  for (const std::string& ending : endings) choices += line.substr(line.rfind(' ') + 1) + ending + "  ";
  print(choices + "\n");
  return CC_REDISPLAY;
}

// Ctrl-C is let through only while waiting for a key. One that came while libedit was drawing would be lost.
int read_key(EditLine* /*editor*/, wchar_t* key) {
  sigset_t waiting;
  pthread_sigmask(SIG_SETMASK, nullptr, &waiting);
  sigdelset(&waiting, SIGINT);
  std::mbstate_t state{};
  while (true) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (ppoll(&input, 1, nullptr, &waiting) < 0) return -1;
    char byte = 0;
    if (const ssize_t got = read(STDIN_FILENO, &byte, 1); got != 1) return static_cast<int>(got);
    const std::size_t used = std::mbrtowc(key, &byte, 1, &state);
    if (used <= 1) return 1;
    if (used == static_cast<std::size_t>(-1)) state = {};
  }
}

const char* edit_line(EditLine* editor, int& count) {
  sigset_t interrupt;
  sigset_t previous;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, &previous);
  // libedit draws the prompt before it leaves canonical mode, where the terminal would swallow a quick Ctrl-D.
  el_set(editor, EL_PREP_TERM, 1);
  const char* const line = el_gets(editor, &count);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return line;
}

void obey(Console& console, std::string_view line) {
  Inferior::forget_interrupt();
  if (trimmed(line).empty()) {
    console.repeat();
  } else {
    console.execute(line);
  }
}

void converse_on_terminal(Console& console) {
  (void)std::setlocale(LC_CTYPE, "");
  const std::unique_ptr<History, decltype(&history_end)> lines(history_init(), history_end);
  const std::unique_ptr<EditLine, decltype(&el_end)> editor(el_init("margay", stdin, stdout, stderr), el_end);
  HistEvent event;
  history(lines.get(), &event, H_SETSIZE, kLinesOfHistory);
  history(lines.get(), &event, H_SETUNIQUE, 1);
  el_set(editor.get(), EL_CLIENTDATA, &console);
  el_set(editor.get(), EL_PROMPT, prompt);
  el_set(editor.get(), EL_GETCFN, read_key);
  el_set(editor.get(), EL_EDITOR, "emacs");
  el_set(editor.get(), EL_HIST, history, lines.get());
  el_set(editor.get(), EL_ADDFN, "complete", "Finish a word", complete);
  el_set(editor.get(), EL_BIND, "^I", "complete", nullptr);
  el_set(editor.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_source(editor.get(), nullptr);

  while (!console.has_quit()) {
    int count = 0;
    const char* line = edit_line(editor.get(), count);
    if (line == nullptr) {
      const bool interrupted = count < 0 && errno == EINTR;
      print(interrupted ? "Quit\n" : "quit\n");
      if (!interrupted) return;
      continue;
    }
    const std::string command(trimmed(line));
    if (!command.empty()) history(lines.get(), &event, H_ENTER, command.c_str());
    obey(console, command);
  }
}

std::optional<std::string> read_line() {
  std::string line;
  for (char c = 0; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &c, 1)) == 1; line += c) {
    if (c == '\n') return line;
  }
  return line.empty() ? std::nullopt : std::optional(line);
}

}  // namespace

void converse(Console& console) {
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
    converse_on_terminal(console);
    return;
  }
  while (!console.has_quit()) {
    print(prompt_for(console));
    const std::optional<std::string> line = read_line();
    if (!line) break;
    obey(console, *line);
  }
  print("\n");
}

}  // namespace margay::cli
