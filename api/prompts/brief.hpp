#pragma once

#include <string>

#include "scheduler/job/request.hpp"

/// What the language model is asked, and what is made of its answer. The request's family must have a PromptForm.
namespace backlot {

/// A prompt that is to be written out.
struct Brief {
  JobRequest request;       ///< With the client's prompt, and with its inputs. A shot has its trim.
  std::string before;       ///< The client's prompt for the shot before, if any.
  std::string part;         ///< Such as "shots[2]", if the request has several.
  bool is_rendered = true;  ///< If not, only the text is wanted, and no worker need have room for it.
};

std::string instructions_for(const Brief& brief);
std::string task_for(const Brief& brief);

/// Puts the answer in the family's form. Throws as reject_answer() does if it is not whole, or has lost any of the
/// client's quotations or labels.
std::string prompt_from(std::string answer, const Brief& brief);

}  // namespace backlot
