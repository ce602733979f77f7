// A secret is known in four ways: by the name before it, by the short option of a well-known program, by its place in a
// URL, or by its own shape. Each finder adds spans of a word, and shell text is split into words and searched again.

#include "base/secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/command.hpp"
#include "base/text.hpp"

namespace culprit {
namespace {

using Text = std::string_view;
/// The characters from the first offset up to the second.
using Spans = std::vector<std::pair<std::size_t, std::size_t>>;

constinit bool are_secrets_kept = false;

constexpr std::size_t longest_name = 64;
constexpr std::size_t longest_credentials = 2048;
/// A shorter value that starts with a digit is a count or a field, as in `sort --key=2,2n` or `ffmpeg -pass 1`.
constexpr std::size_t shortest_numeric_secret = 8;
constexpr std::size_t shortest_token = 16;

bool is_one_of(Text text, std::initializer_list<Text> all) { return std::ranges::find(all, text) != all.end(); }
bool ends_with_any(Text text, std::initializer_list<Text> endings) {
  return std::ranges::any_of(endings, [&](Text ending) { return text.ends_with(ending); });
}
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_capital(c) || (c >= 'a' && c <= 'z'); }
bool is_in_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '.'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

std::size_t first_of(Text text, Text characters, std::size_t from) {
  return std::min(text.find_first_of(characters, from), text.size());
}

/// "--dbPassword_2" has the parts "db" and "password".
std::vector<std::string> parts_of_name(Text name) {
  std::vector<std::string> parts;
  char before = 0;
  for (const char c : name) {
    if (is_letter(c) && (!is_letter(before) || (is_capital(c) && !is_capital(before)))) parts.emplace_back();
    if (is_letter(c)) parts.back() += static_cast<char>(std::tolower(c));
    before = c;
  }
  return parts;
}

/// What a name says of its value.
enum class Secrecy : std::uint8_t {
  none,
  possible,  ///< `--sort-key`: only a value that looks random is a secret.
  likely,    ///< `--key`, `--pass`: any value but a small number, a switch or a path.
  certain,   ///< `--password`, `API_KEY`: any value.
};

Secrecy secrecy_of(Text name) {
  const std::vector<std::string> parts = parts_of_name(name);
  if (parts.empty() || name.size() > longest_name) return Secrecy::none;
  const Text last = parts.back();
  const bool describes_secret =
      is_one_of(last, {"file",   "path",    "dir",  "stdin", "env",  "fd",     "name", "id",     "type",
                       "url",    "uri",     "len",  "size",  "mode", "length", "ttl",  "count",  "limit",
                       "method", "timeout", "user", "sock",  "cmd",  "prompt", "host", "command"});
  if (describes_secret) return Secrecy::none;
  const auto is_password = [](Text part) {
    return ends_with_any(part, {"password", "passwd", "passphrase", "secret", "apikey", "accesskey", "secretkey",
                                "privatekey", "storepass", "keypass", "requirepass", "sshpass", "masterauth"});
  };
  if (std::ranges::any_of(parts, is_password) || last.ends_with("token") ||
      is_one_of(last, {"authorization", "cookie", "bearer", "jwt"}))
    return Secrecy::certain;
  if (last == "key" && parts.size() > 1) {
    const bool is_credential = is_one_of(
        parts[parts.size() - 2], {"api", "access", "private", "auth", "license", "licence", "encryption", "master",
                                  "account", "session", "client", "app", "signing", "subscription", "storage"});
    return is_credential ? Secrecy::likely : Secrecy::possible;
  }
  if (is_one_of(last, {"key", "pass", "pwd", "pw", "auth", "credential", "credentials", "creds", "passin", "passout",
                       "dbpass", "passcode"}))
    return Secrecy::likely;
  const bool is_near = is_one_of(last, {"sig", "signature", "pat"}) || std::ranges::count(parts, "token") > 0;
  return is_near ? Secrecy::possible : Secrecy::none;
}

/// `$TOKEN` and `{NAME}` say where a secret comes from, and are none themselves.
bool is_placeholder(Text value) {
  if (value.size() < 2) return value == "$";
  const bool is_variable = value[0] == '$' && std::ranges::all_of(value.substr(1), [](char c) {
                             return is_capital(c) || is_digit(c) || c == '_';
                           });
  const bool is_parameter =
      value[0] == '{' && value.back() == '}' && std::ranges::all_of(value.substr(1, value.size() - 2), is_in_name);
  return is_variable || is_parameter || starts_with_any(value, {"${", "$("});
}

bool is_secret(Secrecy secrecy, Text value) {
  if (secrecy == Secrecy::none || value.empty() || is_placeholder(value) || is_one_of(value, {"true", "false"}))
    return false;
  if (secrecy == Secrecy::certain) return true;
  const bool is_path = starts_with_any(value, {"/", "./", "../", "~/", "file:", "env:"}) ||
                       ends_with_any(value, {".pem", ".key", ".json", ".txt", ".crt", ".p12"});
  const bool is_number = is_digit(value[0]) && value.size() < shortest_numeric_secret;
  if (is_path || is_number || value.size() == 1 || is_one_of(value, {"yes", "no", "on", "off", "none"})) return false;
  return secrecy == Secrecy::likely ||
         (value.size() >= shortest_token && std::ranges::any_of(value, is_digit) && !contains(value, " "));
}

/// Where a value that starts at `begin` ends, which depends on what stands before its name.
std::size_t end_of_value(Text word, std::size_t begin, char before_name) {
  switch (before_name) {
    case '\0':
    case '=': return word.size();
    case '?':
    case '&': return first_of(word, "&#'\" ", begin);
    case '"':
    case '\'': return first_of(word, {&before_name, 1}, begin);
    case ';': return first_of(word, ";'\"\n", begin);
    default: return first_of(word, " \t\n,;)'\"", begin);
  }
}

/// `--name=VALUE`, `NAME=VALUE`, `?name=VALUE&`, `Header: VALUE`, `"name": "VALUE"` and SQL's `PASSWORD 'VALUE'`.
void find_named(Text word, bool is_shell_text, Spans& spans) {
  for (std::size_t at = 1; (at = first_of(word, "=: ", at)) < word.size(); ++at) {
    const bool is_name_quoted = is_quote(word[at - 1]);
    std::size_t name_end = at - (is_name_quoted ? 1 : 0);
    if (word[at] == '=' && word[at - 1] == ' ') --name_end;
    std::size_t name_begin = name_end;
    while (name_begin > 0 && is_in_name(word[name_begin - 1])) --name_begin;
    const Text name = word.substr(name_begin, name_end - name_begin);
    const bool is_sql =
        ends_with_any(word.substr(0, at), {"PASSWORD", "IDENTIFIED BY", "with password", "identified by"});
    const Secrecy secrecy = word[at] != ' ' ? secrecy_of(name) : is_sql ? Secrecy::certain : Secrecy::none;
    if (secrecy == Secrecy::none) continue;

    char before_name = name_begin > 0 ? word[name_begin - 1] : '\0';
    if (is_name_quoted || (is_shell_text && (name_begin == 0 || contains("=;", {&before_name, 1})))) before_name = ' ';
    // In a URL or a list of mounts, a colon follows a host or a folder.
    if (word[at] == ':' && (contains("/@:", {&before_name, 1}) || word.substr(at).starts_with("://"))) continue;
    std::size_t begin = at + 1;
    if (word[at] == ':' || name_end < at) begin = std::min(word.find_first_not_of(' ', begin), word.size());
    const bool is_quoted = begin < word.size() && is_quote(word[begin]) && before_name != '\0';
    if (word[at] == ' ' && !is_quoted) continue;
    const char closing = is_quoted ? word[begin++] : before_name;
    for (const Text scheme : {"Bearer ", "Basic ", "Token ", "token "}) {
      if (word.substr(begin).starts_with(scheme)) begin += scheme.size();
    }
    const std::size_t end = end_of_value(word, begin, closing);
    if (!is_secret(secrecy, word.substr(begin, end - begin))) continue;
    spans.emplace_back(begin, end);
    at = end;
  }
}

/// `scheme://user:PASSWORD@host`, `https://TOKEN@host`, and `user:PASSWORD@host` as database drivers write it.
void find_in_urls(Text word, Spans& spans) {
  for (std::size_t at = 0; (at = word.find('@', at)) != Text::npos; ++at) {
    Text before = word.substr(0, at).substr(at - std::min(at, longest_credentials));
    before.remove_prefix(before.find_last_of(" \t\n\"'") + 1);
    const std::size_t scheme = before.rfind("://");
    const bool has_scheme = scheme != Text::npos;
    const Text credentials = before.substr(has_scheme ? scheme + 3 : 0);
    const std::size_t colon = credentials.find(':');
    const Text user = credentials.substr(0, colon);
    if (user.find_first_of("/?#[") != Text::npos) continue;
    if (colon == Text::npos) {
      const bool is_web = has_scheme && ends_with_any(before.substr(0, scheme), {"http", "https"});
      if ((is_web || (has_scheme && user.size() >= shortest_token)) && !user.empty() && !is_placeholder(user))
        spans.emplace_back(at - user.size(), at);
      continue;
    }
    const Text password = credentials.substr(colon + 1);
    // The '@' may be in the path: after a port, or after the host of an earlier '@'.
    const std::size_t slash = password.find_first_of("/?");
    const Text head = password.substr(0, slash);
    const bool is_in_path =
        slash != Text::npos && (!has_scheme || std::ranges::all_of(head, is_digit) || contains(head, "@"));
    const bool is_image = word.substr(at).starts_with("@sha256:");
    if (!is_in_path && !is_image && is_secret(Secrecy::certain, password)) spans.emplace_back(at - password.size(), at);
  }
}

/// Tokens whose issuers give them a prefix, and private keys.
void find_by_shape(Text word, Spans& spans) {
  if (const std::size_t key = word.find("PRIVATE KEY-----"); key != Text::npos)
    spans.emplace_back(word.rfind("-----BEGIN", key) == Text::npos ? 0 : word.rfind("-----BEGIN", key), word.size());
  constexpr Text webhook = "hooks.slack.com/services/";
  if (const std::size_t at = word.find(webhook); at != Text::npos)
    spans.emplace_back(at + webhook.size(), first_of(word, " \"'", at));
  for (std::size_t begin = 0, end = 0; begin < word.size(); begin = ++end) {
    while (end < word.size() && is_in_name(word[end])) ++end;
    const Text token = word.substr(begin, end - begin);
    const bool has_prefix =
        starts_with_any(token, {"ghp_",  "gho_",  "ghs_",  "ghu_",     "ghr_",     "github_pat_", "glpat-",  "xoxb-",
                                "xoxp-", "xoxa-", "xapp-", "sk_live_", "sk_test_", "rk_live_",    "sk-ant-", "sk-proj-",
                                "AKIA",  "AIza",  "ya29.", "pypi-AgE", "dop_v1_",  "dckr_pat_",   "hvs.",    "eyJ"});
    // Ordinary names start like these too, so the rest must be one long run of letters and digits.
    const Text rest = token.substr(token.find_first_of("-_") + 1);
    const bool has_short_prefix = starts_with_any(token, {"sk-", "hf_", "npm_"}) && rest.size() >= shortest_token &&
                                  rest.find_first_of("-_.") == Text::npos;
    const bool is_temporary_key =
        token.starts_with("ASIA") && token.size() == shortest_token + 4 && token.find_first_of("-_.") == Text::npos;
    const bool is_bearer = word.substr(0, begin).ends_with("Bearer ") && !token.empty();
    if ((has_prefix && token.size() >= shortest_token) || has_short_prefix || is_temporary_key || is_bearer)
      spans.emplace_back(begin, is_bearer ? first_of(word, " \"'", begin) : end);
  }
}

/// A short option that takes a password in one program, and something else in most others.
struct PasswordOption {
  Text program;  ///< The start of its name.
  Text option;
  bool may_be_apart = true;  ///< `mysql -p name` asks for the password, and `name` is a database.
  char after = 0;            ///< The value has a user's name first, and then this.
  Text subcommand;
};

constexpr std::array password_options{
    PasswordOption{.program = "mysql", .option = "-p", .may_be_apart = false},
    PasswordOption{.program = "mariadb", .option = "-p", .may_be_apart = false},
    PasswordOption{.program = "7z", .option = "-p", .may_be_apart = false},
    PasswordOption{.program = "unrar", .option = "-p", .may_be_apart = false},
    PasswordOption{.program = "sshpass", .option = "-p"},
    PasswordOption{.program = "mongo", .option = "-p"},
    PasswordOption{.program = "cqlsh", .option = "-p"},
    PasswordOption{.program = "redis-", .option = "-a"},
    PasswordOption{.program = "valkey-", .option = "-a"},
    PasswordOption{.program = "memtier_benchmark", .option = "-a"},
    PasswordOption{.program = "zip", .option = "-P"},
    PasswordOption{.program = "unzip", .option = "-P"},
    PasswordOption{.program = "sqlcmd", .option = "-P"},
    PasswordOption{.program = "ipmitool", .option = "-P"},
    PasswordOption{.program = "mosquitto_", .option = "-P"},
    PasswordOption{.program = "ldap", .option = "-w"},
    PasswordOption{.program = "openssl", .option = "-k"},
    PasswordOption{.program = "openssl", .option = "-K"},
    PasswordOption{.program = "curl", .option = "-u", .after = ':'},
    PasswordOption{.program = "curl", .option = "-U", .after = ':'},
    PasswordOption{.program = "curl", .option = "--user", .after = ':'},
    PasswordOption{.program = "curl", .option = "--proxy-user", .after = ':'},
    PasswordOption{.program = "smbclient", .option = "-U", .after = '%'},
    PasswordOption{.program = "docker", .option = "-p", .subcommand = "login"},
    PasswordOption{.program = "podman", .option = "-p", .subcommand = "login"},
};

/// Finds the secrets among the words of one command, or of several that a shell would run in turn.
class SecretFinder {
 public:
  SecretFinder(const std::vector<ShellWord>& words, int depth) : words_(words), spans_(words.size()) {
    for (std::size_t index = 0; index < words.size(); ++index) {
      if (words[index].starts_command) expected_.clear();
      look_inside(index, depth);
      look_after_name(index);
      look_after_option(index);
      expect_options_of(index);
    }
  }

  [[nodiscard]] const Spans& spans_of(std::size_t index) const { return spans_[index]; }

 private:
  /// Empty past the end of the command.
  [[nodiscard]] Text after(std::size_t index) const {
    return index + 1 < words_.size() && !words_[index + 1].starts_command ? Text(words_[index + 1].text) : Text();
  }

  void look_inside(std::size_t index, int depth) {
    const Text word = words_[index].text;
    const Text before = index > 0 ? Text(words_[index - 1].text) : Text();
    // `PASSWORD=a b` is an assignment and a command for a shell, but one value for `env`.
    const bool is_shell_text =
        is_one_of(before, {"-c", "-lc", "-ec", "-xc", "-ic", "--before", "--after", "--serial"}) ||
        starts_with_any(word, {"--before=", "--after=", "--serial="});
    find_named(word, is_shell_text, spans_[index]);
    find_in_urls(word, spans_[index]);
    find_by_shape(word, spans_[index]);
    if (depth == deepest_shell_text || !may_be_shell_text(word)) return;
    const std::vector<ShellWord> inner = shell_words(word);
    const SecretFinder finder(inner, depth + 1);
    for (std::size_t i = 0; i < inner.size(); ++i) {
      for (const auto& [begin, end] : finder.spans_of(i)) {
        if (begin < end) spans_[index].emplace_back(inner[i].offsets[begin], inner[i].offsets[end - 1] + 1);
      }
    }
  }

  /// `--token VALUE`, and settings such as `aws_secret_access_key VALUE`.
  void look_after_name(std::size_t index) {
    const Text name = words_[index].text;
    const Text value = after(index);
    const bool is_option = name.starts_with('-');
    if (!std::ranges::all_of(name, is_in_name) || value.starts_with("--")) return;
    const Secrecy secrecy = secrecy_of(name);
    const bool is_setting = index > 0 && is_one_of(words_[index - 1].text, {"set", "SET", "config"});
    const bool is_switch = starts_with_any(name, {"--no-", "--ask-", "--skip-", "--use-", "--with", "--prompt-"});
    const bool is_next_option = value.starts_with('-') && (secrecy != Secrecy::certain || value.size() <= 2);
    if ((is_option || is_setting) && !is_switch && !is_next_option && is_secret(secrecy, value))
      spans_[index + 1].emplace_back(0, value.size());
  }

  void look_after_option(std::size_t index) {
    const Text word = words_[index].text;
    for (const PasswordOption* known : expected_) {
      if (!word.starts_with(known->option)) continue;
      const bool is_apart = word == known->option;
      // Long options, and all of openssl's, are told apart by their whole name.
      const bool may_be_joined =
          known->option.size() == 2 ? known->program != "openssl" : word.substr(known->option.size()).starts_with('=');
      if (is_apart ? !known->may_be_apart || after(index).starts_with('-') : !may_be_joined) continue;
      const Text value = is_apart ? after(index) : word;
      std::size_t begin = is_apart ? 0 : known->option.size();
      if (known->after != 0) begin = std::min(first_of(value, {&known->after, 1}, begin) + 1, value.size());
      if (is_secret(Secrecy::certain, value.substr(begin)))
        spans_[index + (is_apart ? 1 : 0)].emplace_back(begin, value.size());
      // In `sshpass -p SECRET ssh -p 22`, the second is another program's.
      std::erase(expected_, known);
      return;
    }
  }

  /// Any word may be the program, since launchers such as `env` and `mpirun` come before it.
  void expect_options_of(std::size_t index) {
    const Text word = words_[index].text;
    const Text name = base_name(word.substr(word.find('=') + 1));
    for (const PasswordOption& known : password_options) {
      if (name.starts_with(known.program) && (known.subcommand.empty() || known.subcommand == after(index)) &&
          std::ranges::count(expected_, &known) == 0)
        expected_.push_back(&known);
    }
  }

  const std::vector<ShellWord>& words_;
  std::vector<Spans> spans_;
  std::vector<const PasswordOption*> expected_;
};

std::string with_masks(Text word, Spans spans) {
  std::ranges::sort(spans);
  std::string text;
  std::size_t done = 0;
  for (const auto& [begin, end] : spans) {
    if (begin >= end) continue;
    if (begin > done || text.empty()) text.append(word.substr(done, begin - done)).append(secret_mask);
    done = std::max(done, end);
  }
  return text.append(word.substr(done));
}

}  // namespace

void keep_secrets() { are_secrets_kept = true; }

bool keeps_secrets() { return are_secrets_kept; }

std::vector<std::string> masked(std::vector<std::string> command) {
  if (are_secrets_kept) return command;
  std::vector<ShellWord> words;
  words.reserve(command.size());
  for (const std::string& word : command) words.push_back({.text = word});
  const SecretFinder finder(words, 0);
  for (std::size_t i = 0; i < command.size(); ++i) command[i] = with_masks(words[i].text, finder.spans_of(i));
  return command;
}

std::string masked_text(const std::string& command) { return masked({"-c", command}).back(); }

std::string without_secrets_of(const std::vector<std::string>& command, std::string message) {
  const std::vector<std::string> safe = masked(command);
  const auto is_in_word = [&](std::size_t at) { return at < message.size() && is_letter(message[at]); };
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string& word = command[i];
    for (std::size_t at = 0; word != safe[i] && (at = message.find(word, at)) != std::string::npos; ++at) {
      if ((at > 0 && is_in_word(at - 1)) || is_in_word(at + word.size())) continue;
      message.replace(at, word.size(), safe[i]);
      at += safe[i].size() - 1;
    }
  }
  return message;
}

bool is_masked(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& word) { return contains(word, secret_mask); });
}

}  // namespace culprit
