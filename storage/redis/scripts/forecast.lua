#!lua flags=allow-oom
-- Needs no replica: it is only a hint.
-- Published, never stored: it would be the largest thing in Redis's log, and is stale within a second.

hint('forecast', ARGV[3])
return verdict('done')
