#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/models/family.hpp"
#include "workers/contract/options.hpp"
#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

/// The flags of `serve` and `worker`. ops/backlot/cli/flags.cpp describes each.
struct ServiceOptions {
  bool api = true;
  bool workers = true;
  bool throwaway = false;  ///< Its jobs need not outlive it.
  std::string version;
  std::string source_revision;

  std::string data_dir;
  std::string redis;
  bool allow_lossy_redis = false;
  std::string store;
  std::vector<std::string> profiles{builtin_profiles().front().name};
  std::vector<ModelProfile> defined_profiles;  ///< In the config file.
  std::string lora_dir;
  std::string host_name;
  double lease_seconds = 10;
  double drain_seconds = 25;
  std::string log_level = "info";
  std::string log_format = "text";

  std::string host = "127.0.0.1";
  int port = 8000;
  double idle_seconds = 620;
  std::string api_key;
  std::string admin_key;
  std::string webhook_secret;
  bool no_auth = false;
  std::string public_url;
  std::vector<std::string> cors_origins;
  bool file_urls = false;
  bool allow_private_urls = false;
  int max_queued = 10'000;
  int max_rows = 0;
  std::optional<double> retention_hours;
  double ageing_seconds = 600;

  double session_seconds = 300;
  double reconnect_seconds = 30;
  int session_segments = 6;
  int max_sessions = 100;
  std::string rewrite_url;
  std::string rewrite_model;
  std::string rewrite_key;
  double enhance_seconds = 120;

  std::filesystem::path rank_program;
  EngineOptions engine;                  ///< What all profiles share. Each takes the parameters that its family has.
  std::filesystem::path bundled_models;  ///< The folder of those that run when none is named.
  std::string transformer;
  std::string adapter;
  std::optional<double> adapter_strength;
  std::optional<double> adapter_alpha;
  std::optional<int> groups;
  std::optional<int> group_size;
  EncoderSettings encoder;
  double resume_point_seconds = 5;
  double stall_seconds = 600;

  std::string store_url() const {
    return store.empty() ? (std::filesystem::absolute(data_dir) / "objects").string() : store;
  }
};

}  // namespace backlot
