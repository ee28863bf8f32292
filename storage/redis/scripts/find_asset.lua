#!lua flags=no-writes
-- Uses: kept.

return cjson.encode({asset = load_asset(args.tenant, args.id_or_name) or nil})
