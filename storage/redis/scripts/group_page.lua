#!lua flags=no-writes
-- Uses: fleet.

return joined_text(read_fleet({}, args.page, true))
