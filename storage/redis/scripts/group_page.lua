#!lua flags=no-writes
-- Uses: fleet.

return fleet_json({}, args.page)
