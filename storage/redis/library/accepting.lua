-- Uses: figures, jobs.
-- Begins a job's record. ARGV[3] is its request.
local function accept_job(job)
  job.version, job.sequence, job.state, job.created_at = RECORD_VERSION, next_change(), 'waiting', now
  job.attempts, job.charged, job.events, job.gpu_seconds, job.failed_on = 0, 0, 0, 0, {}
  job.progress, job.not_before, job.bytes = {stage = 'queued', step = 0}, 0, #ARGV[3]
  redis.call('HSET', key('job', job.id), 'request', ARGV[3], 'download_token', args.download_token)
  if args.webhook then redis.call('HSET', key('job', job.id), 'webhook', cjson.encode(args.webhook)) end
  if not job.session then redis.call('ZADD', key('tenant', job.tenant), 0, job.id) end
  redis.call('INCRBY', key('live_bytes'), job.bytes)
  if not is_recording(job) then
    tally('accepted', job.priority)
    trend('accepted')
  end
  log_event(job, 'accepted')
end
