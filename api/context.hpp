#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "api/access/gate.hpp"
#include "api/admin/actor_statuses.hpp"
#include "api/fleet_view.hpp"
#include "api/http/message.hpp"
#include "api/live/settings.hpp"
#include "api/loras/library.hpp"
#include "api/metrics/traffic.hpp"
#include "api/outbound/url.hpp"
#include "scheduler/models/profile.hpp"
#include "storage/jobs/asset_store.hpp"
#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/job_cards.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/jobs/outbox.hpp"
#include "storage/jobs/pairing.hpp"

namespace backlot {

struct ApiSettings {
  std::vector<ModelProfile> profiles;  ///< The first is the default.
  AccessSettings access;
  std::vector<std::string> webhook_secrets;
  bool file_urls = false;
  UrlPolicy urls;  ///< For images and webhooks.
  QueueLimits limits;
  int max_rows = 0;  ///< Of one clip. 0: as many as a group fits.
  std::filesystem::path lora_dir;
  LiveSettings live;
  ProcessIdentity process;
};

/// What all routes share.
struct ApiContext {
  ApiSettings settings;
  JobStore& store;
  ObjectStore& objects;
  FleetView fleet{objects, settings.max_rows};
  AssetStore assets{store.scripts(), objects};
  LoraLibrary loras{settings.lora_dir, store.scripts(), objects};
  BatchStore batches{store.scripts()};
  JobCards cards{store.scripts()};
  Outbox outbox{store.scripts()};
  KeyStore keys{store.scripts()};
  Gate gate{settings.access, keys};
  Operations operations{store.scripts()};
  ActorStatuses actor_statuses{settings.process, actor_patience(store.lease())};
  Traffic traffic;
  std::atomic<Custody> custody = Custody::unsettled;
  std::atomic<bool> draining = false;
  std::atomic<bool> data_disk_full = false;  ///< That of a private Redis.
  std::stop_source stopping;                 ///< Ends the downloads of images.
};

/// A request that has been matched to a route and let in.
struct Call {
  ApiContext& api;
  const http::Request& request;
  ApiKey key;
  std::string tenant;  ///< Empty on a route that needs no key, if none was shown.
  std::string id;      ///< What stood for {id} in the route.
  std::string item;    ///< And for {n}.
};

}  // namespace backlot
