#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"
#include "storage/objects/aws/http.hpp"
#include "storage/objects/aws/signature.hpp"
#include "storage/objects/aws/sources.hpp"
#include "storage/objects/aws/xml.hpp"

namespace backlot::aws {
namespace {

/// A request to STS for a role, which lacks only its proof.
class RoleRequest {
public:
  RoleRequest(const Config& config, const char* action, const Role& role)
      : region_{config.region()},
        ca_bundle_{config.ca_bundle()},
        form_{{"Action", action},
              {"Version", "2011-06-15"},
              {"RoleArn", role.arn},
              {"RoleSessionName", role.session_name.empty() ? "backlot" : role.session_name}} {
    const std::string given = config.endpoint(Service::sts);
    endpoint_ = Endpoint::of(given.empty() ? "https://" + config.usual_host(Service::sts) : given);
    if (!role.external_id.empty()) form_["ExternalId"] = role.external_id;
    if (!role.seconds.empty()) form_["DurationSeconds"] = role.seconds;
  }

  Credentials with_token(const std::string& token) const {
    Fields form = form_;
    form["WebIdentityToken"] = token;
    return send(query_text(form), {});
  }

  Credentials signed_with(const Credentials& credentials) const {
    const std::string body = query_text(form_);
    Message message{.method = "POST", .path = endpoint_.path + '/', .headers = {{"host", endpoint_.host()}}};
    Signer{credentials, region_, "sts", std::time(nullptr)}.sign(message, sha256_hex(body));
    return send(body, message.headers);
  }

private:
  Credentials send(const std::string& body, Fields headers) const {
    headers["content-type"] = "application/x-www-form-urlencoded";
    const auto [status, xml] = ask({"POST", endpoint_.origin + endpoint_.path + '/', headers, body, ca_bundle_});
    Credentials given{text_of(xml, "AccessKeyId"), text_of(xml, "SecretAccessKey"), text_of(xml, "SessionToken"),
                      parse_time(text_of(xml, "Expiration"))};
    if (status == 200 && !given.access_key.empty() && !given.secret_key.empty() && given.expires) return given;

    const std::string code = text_of(xml, "Code");
    const std::string fault =
        fmt::format("{} answered with {} {} ({:.300})", endpoint_.origin, status, code, text_of(xml, "Message"));
    if (code == "Throttling" || code == "IDPCommunicationError") {
      throw Failure{Blame::dependency, errc::store_unavailable, fault};
    }
    refuse(fault + (code.empty() ? "; that is not how STS answers, so check AWS_ENDPOINT_URL_STS"
                                 : "; check the role's name and its trust policy"));
  }

  Endpoint endpoint_;
  std::string region_;
  std::string ca_bundle_;
  Fields form_;
};

}  // namespace

Source web_identity_role(const Config& config, const Role& role, const std::string& token_file) {
  const RoleRequest request{config, "AssumeRoleWithWebIdentity", role};
  return {fmt::format("the role {}, by web identity", role.arn),
          [request, token_file] { return request.with_token(read_token_file(token_file)); }};
}

Source assumed_role(const Config& config, const Role& role, const Source& holder) {
  const RoleRequest request{config, "AssumeRole", role};
  return {fmt::format("the role {}, by way of {}", role.arn, holder.name),
          [request, holder] { return request.signed_with(holder.fetch()); }};
}

}  // namespace backlot::aws
