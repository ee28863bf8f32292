#include "ops/backlot/cli/flags.hpp"

#include <algorithm>
#include <cstdlib>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "ops/backlot/cli/command_flags.hpp"
#include "ops/backlot/cli/config_file.hpp"
#include "ops/backlot/cli/installation.hpp"

namespace backlot {
namespace {

/// Shows a flag's default, and leaves its type and range to the error messages.
class PlainHelp : public CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_expected_max() == 0 || option->get_positional()) return {};
    return " " + (option->get_default_str().empty() ? "VALUE" : option->get_default_str());
  }
};

/// The long names of a command's flags, without their dashes.
std::vector<std::string> flag_names(const CLI::App& command) {
  // Its others say what one call is about, and a host's `model` or `output` means something else.
  if (command.get_name() == "videos") return {"config", "url", "api-key", "retry-seconds"};
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_lnames().empty() && option != command.get_help_ptr())
      names.push_back(option->get_lnames().front());
  }
  for (const CLI::App* part : command.get_subcommands({}))
    std::ranges::copy(flag_names(*part), std::back_inserter(names));
  // For `admin` this is a key's limit, which must not be taken from the server's setting of the same name.
  if (command.get_name() == "admin") std::erase(names, "max-queued");
  std::erase(names, "yes");  // Consent is given each time.
  for (const char* of_one_action : {"wait", "absent"}) std::erase(names, of_one_action);
  return names;
}

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The value of a flag among the words of a command line: empty if it has none, and nothing if it is not there.
std::optional<std::string> given(const std::vector<std::string>& words, const std::string& name) {
  std::optional<std::string> value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--" + name) value = i + 1 < words.size() ? words[i + 1] : "";
    if (words[i].starts_with("--" + name + "=")) value = words[i].substr(name.size() + 3);
  }
  return value;
}

/// Adds the command's flags that only the environment or the file has, and the file's profiles. Returns the source of
/// each flag.
std::map<std::string, std::string> add_settings(const CLI::App& app, const CLI::App& command,
                                                std::vector<std::string>& words, std::vector<ModelProfile>& profiles) {
  std::map<std::string, std::string> sources;
  const auto add = [&](const std::string& name, const std::string& value, const std::string& source) {
    if (value.empty() || given(words, name) || !has(flag_names(command), name)) return;
    words.insert(words.begin() + 1, "--" + name + "=" + value);
    sources[name] = source;
  };

  for (const std::string& name : flag_names(command)) {
    std::string variable = "BACKLOT_" + name;
    for (char& letter : variable) letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    const char* value = std::getenv(variable.c_str());
    // Kubernetes sets BACKLOT_PORT=tcp://... in every pod if there is a Service called backlot.
    if (value && !(name == "port" && std::string_view{value}.starts_with("tcp://"))) add(name, value, variable);
  }

  const std::string path = given(words, "config").value_or("");
  if (path.empty()) return sources;
  const ConfigFile file = read_config_file(path);
  profiles = file.profiles;
  for (const auto& [name, value] : file.settings) {
    // One file can serve several commands, so a key need only be a flag of one of them.
    if (!has(flag_names(app), name)) throw CLI::ConfigError{fmt::format("{}: there is no flag --{}", path, name)};
    add(name, value, path);
  }
  return sources;
}

}  // namespace

Invocation read_flags(std::vector<std::string> words) {
  const std::string version = fmt::format("{} ({})", BACKLOT_VERSION, source_revision());
  CLI::App app{"backlot turns GPUs into a video service.", "backlot"};
  app.set_version_flag("--version", "backlot " + version);
  app.footer(
      "Every flag can also be BACKLOT_<FLAG> in the environment, or a key in --config FILE.\n\nExamples:\n"
      "  backlot generate \"a red ball bounces\" -o clip.mp4\n  backlot serve --help");
  app.require_subcommand(1);
  app.option_defaults()->take_last();
  app.formatter(std::make_shared<PlainHelp>());
  app.get_formatter()->column_width(30);
  Invocation call;
  call.service.source_revision = call.qualify.source_revision = source_revision();
  call.service.version = version;
  std::string config;
  add_commands(app, call, config);

  std::map<std::string, std::string> sources;
  try {
    if (words.empty()) throw CLI::CallForHelp{};
    const auto named =
        app.get_subcommands([&](const CLI::App* command) { return command->get_name() == words.front(); });
    if (named.empty() && !words.front().starts_with('-')) throw CLI::ExtrasError{std::vector{words.front()}};
    if (!named.empty()) sources = add_settings(app, *named.front(), words, call.service.defined_profiles);
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& problem) {
    call.exit_status = app.exit(problem) == 0 ? 0 : 2;
    for (const auto& [name, source] : sources) {
      if (std::string_view{problem.what()}.find("--" + name) == std::string_view::npos) continue;
      fmt::print(stderr, "--{} was set by {}.\n", name, source);
    }
    return call;
  }
  call.command = app.get_subcommands().front()->get_name();
  if (const CLI::Option* profile = app.get_subcommands().front()->get_option_no_throw("--profile");
      profile && *profile && !call.service.profiles.empty()) {
    call.generate.profile = call.render.profile = call.qualify.profile = call.service.profiles.front();
  }
  call.bench = app.get_subcommand("bench")->remaining();
  return call;
}

}  // namespace backlot
