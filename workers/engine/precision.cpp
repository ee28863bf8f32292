#include "workers/engine/precision.hpp"

#include <array>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

std::string choice_for(const ModelFamily& family, const char* name, const Parameters& parameters) {
  if (!family.parameter(name)) return "auto";
  const Parameter& row = *family.parameter(name);
  std::string choice = parameters.text(name, "auto");
  if (row.admits(choice)) return choice;
  throw Failure{Blame::group, errc::bad_option,
                fmt::format("--{} must be {}, not '{}'", row.dashed_name(), row.expected(), choice)};
}

}  // namespace

const char* name_of(Precision precision) {
  return std::array{"float32", "bf16", "fp8", "int8"}.at(static_cast<std::size_t>(precision));
}

Precisions Precisions::of(const ModelFamily& family, const Parameters& parameters, bool on_gpu) {
  Precisions chosen{.model = on_gpu ? Precision::bf16 : Precision::float32,
                    .int8_attention = choice_for(family, "attention_precision", parameters) == "int8",
                    .int8_decoder = choice_for(family, "decoder_precision", parameters) == "int8"};
  const std::string name = choice_for(family, "precision", parameters);
  for (const Precision known : {Precision::float32, Precision::bf16, Precision::fp8, Precision::int8}) {
    if (name == name_of(known)) chosen.model = known;
  }
  return chosen;
}

std::string Precisions::arithmetic() const {
  return fmt::format("{}{}", dit_rounding() == Rounding::none ? c10::toString(type()) : name_of(model),
                     int8_attention ? " with int8 attention" : "");
}

std::string Precisions::described() const {
  return fmt::format("{}{}{}", name_of(model), int8_attention ? ", int8 attention" : "",
                     int8_decoder ? ", int8 decoder" : "");
}

Rounding Precisions::dit_rounding() const {
  if (model == Precision::fp8) return Rounding::float8;
  return model == Precision::int8 ? Rounding::int8 : Rounding::none;
}

}  // namespace backlot::tensor
