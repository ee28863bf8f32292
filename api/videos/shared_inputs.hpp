#pragma once

#include "api/context.hpp"
#include "api/request/submission.hpp"

namespace backlot {

/// The inputs of a request that makes several jobs. Each file is decoded and stored once, however many name it, and
/// none stays in memory. It blocks, and throws Failures.
class SharedInputs {
public:
  enum class Mode { store, check };

  explicit SharedInputs(const Call& call, Mode mode = Mode::store) : call_{call}, mode_{mode} {}
  /// Whatever no job or batch has come to name is given up.
  ~SharedInputs();
  SharedInputs(const SharedInputs&) = delete;
  SharedInputs& operator=(const SharedInputs&) = delete;

  StoredObject keep(const Content& content);

  /// Gives the submission's request its inputs and its LoRAs' files.
  void complete(Submission& submission);

private:
  /// What its inputs made of a request.
  struct Prepared {
    std::vector<Input> inputs;
    Size size;
    int frames = 0;
    std::vector<Warning> warnings;
  };

  void add_lora_files(std::vector<Lora>& loras);

  const Call& call_;
  Mode mode_;
  std::map<std::string, StoredObject> kept_;  ///< By checksum.
  std::map<std::string, Prepared> prepared_;  ///< By all that bears on them.
  std::map<std::string, Error> refused_;
  std::map<std::string, Lora> loras_;  ///< By name.
};

/// Gives LoRAs their files. One that an earlier job had keeps those, for as long as they are stored.
void find_lora_files(ApiContext& api, std::vector<Lora>& loras);

}  // namespace backlot
