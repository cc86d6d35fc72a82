#include <fmt/core.h>

#include "base/diagnostics.h"
#include "base/text.h"
#include "card/card.h"
#include "cli/manual.h"

namespace margay::cli {
namespace {

std::string bash_script(std::span<const Command> commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string options = "--help";
    for (const Option& option : command.options) options += " --" + option.name;
    cases += fmt::format("      {}) words={} ;;\n", command.name, shell_quoted(options));
  }
  return fmt::format(R"(_margay() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} == @(--device|devices) ]]; then
    words='{}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _margay margay
)",
                     names, joined(card::built_in_names(), " "), cases);
}

std::string zsh_script(std::span<const Command> commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += " " + shell_quoted(command.name + ":" + command.summary);
    cases += fmt::format("  {}) _arguments --help", command.name);
    for (const Option& option : command.options) {
      cases += " " + shell_quoted("*--" + option.name + (option.value.empty() ? "" : "=:" + option.value + ":_files"));
    }
    cases += " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef margay
if ((CURRENT == 2)); then
  local -a names=({} )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_script(std::span<const Command> commands) {
  std::string script;
  for (const Command& command : commands) {
    script += fmt::format("complete -c margay -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          shell_quoted(command.summary));
    for (const Option& option : command.options) {
      script += fmt::format("complete -c margay -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n", command.name,
                            option.name, option.value.empty() ? "" : " -r", shell_quoted(option.help));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(std::span<const Command> commands, std::string_view shell) {
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  throw Error(fmt::format("there is no completion for '{}': choose bash, zsh or fish", shell));
}

}  // namespace margay::cli
