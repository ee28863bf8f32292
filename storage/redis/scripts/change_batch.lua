#!lua flags=allow-oom
-- Uses: batches, endings.
-- Cancels, retries or deletes a batch. Its videos stay.

local batch = own_batch(args.batch)
if not batch then return verdict('missing') end

if args.change == 'retry' then
  if batch.retried_by == args.nonce then return with_batch('done', batch) end
  if batch.state == 'in_progress' then return with_batch('stale', batch) end
  batch.retried_by = args.nonce
  if batch.succeeded < batch.total then begin_round(batch) end
  return with_batch('done', batch)
end

if batch.state == 'in_progress' then
  batch.state = 'cancelled'
  save_batch(batch)
  for _, id in ipairs(redis.call('ZRANGE', key('batch_jobs', batch.id), 0, -1)) do
    cancel_job(load_job(id), 'Its batch was cancelled.')
  end
  batch = load_batch(batch.id)
  end_batch(batch, 'cancelled')
end
if args.change == 'delete' then retire_batch(batch) end
return with_batch('done', batch)
