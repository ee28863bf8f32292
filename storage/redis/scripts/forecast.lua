#!lua flags=allow-oom
-- Published, never stored: it would be the largest thing in Redis's log, and is stale within a second.

hint('forecast', ARGV[3])
return verdict('done')
