#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The XML of S3 and STS is flat enough to need no parser.
namespace backlot::aws {

/// Removes and returns what is inside the next such element.
std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name);
/// Of the first such element, or empty.
std::string text_of(std::string_view xml, std::string_view name);

}  // namespace backlot::aws
